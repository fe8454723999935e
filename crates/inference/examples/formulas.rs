//! The interval formulas alone, for a limit that was found elsewhere.

use inference::{Calibration, IntervalKind, Level, NoiseMoments, Projection};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The paper's model with n = 10⁶ and k = 3; a run ended at λ = 4.895 and <a,u> = 0.49.
    let (n, level) = (1e6, Level::new(0.99)?);
    let noise = NoiseMoments::uniform(n, 1.0 / n, false);
    for kind in [IntervalKind::Calibrated, IntervalKind::Paper] {
        let limit = Calibration::new(kind, 3, 4.895, noise).ok_or("this limit is only noise")?;
        let functional = limit.functional(Projection::uniform(0.49, 1.0 / n));
        println!("{kind:?}\n  β      {:.4?}", limit.strength().interval(level));
        println!("  <a,v>  {:.4?}", functional.interval(level));
    }
    Ok(())
}
