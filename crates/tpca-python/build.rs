//! On macOS, lets plain `cargo build` link a module whose symbols the interpreter supplies.

fn main() {
    #[cfg(feature = "extension")]
    pyo3_build_config::add_extension_module_link_args();
}
