//! The kinds of work that are done on a tensor, a pass at a time.

use inference::Search;
use power_iter::{Ascent, Iteration, Run, Settings, UnfoldingStart};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tensor_core::{Tensor, Vectors};

use crate::error::Result;

/// Work that advances one pass at a time, and can be saved in between.
pub(crate) trait Work: Serialize + DeserializeOwned {
    /// What it is doing; `None` once it is done.
    fn stage(&self) -> Option<String>;

    /// Collective: makes the next pass, and shows `observe` each run that it moved.
    fn pass(&mut self, tensor: &mut Tensor, observe: impl FnMut(usize, &Run)) -> Result<()>;
}

impl Work for Search {
    fn stage(&self) -> Option<String> {
        self.stopped().is_none().then(|| format!("Passes in search of spike {}", self.found() + 1))
    }

    fn pass(&mut self, tensor: &mut Tensor, observe: impl FnMut(usize, &Run)) -> Result<()> {
        Ok(self.step(tensor, observe)?)
    }
}

impl Work for Iteration {
    fn stage(&self) -> Option<String> {
        (!self.is_finished()).then(|| "Steps".to_owned())
    }

    fn pass(&mut self, tensor: &mut Tensor, mut observe: impl FnMut(usize, &Run)) -> Result<()> {
        Ok(self.step(tensor, |index, run| {
            observe(index, run);
            true
        })?)
    }
}

impl Work for Ascent {
    fn stage(&self) -> Option<String> {
        (!self.is_finished()).then(|| "Steps".to_owned())
    }

    fn pass(&mut self, tensor: &mut Tensor, observe: impl FnMut(usize, &Run)) -> Result<()> {
        let precision = tensor.precision();
        Ok(self.step(tensor, precision, observe)?)
    }
}

/// An iteration whose first start is found by an unfolding.
#[derive(Serialize, Deserialize)]
pub(crate) struct FromUnfolding<W> {
    /// The search for that start, and what the iteration will begin with.
    search: Option<(UnfoldingStart, Settings, Vectors)>,
    pub iteration: W,
}

impl<W: Default> FromUnfolding<W> {
    /// The first of `starts` is the guess of the unfolding.
    pub(crate) fn new(settings: Settings, starts: Vectors) -> Self {
        let search = UnfoldingStart::new(&starts[0]);
        Self { search: Some((search, settings, starts)), iteration: W::default() }
    }
}

impl<W: Work + From<Iteration>> Work for FromUnfolding<W> {
    fn stage(&self) -> Option<String> {
        match self.search {
            Some(_) => Some("Passes of the unfolding".to_owned()),
            None => self.iteration.stage(),
        }
    }

    fn pass(&mut self, tensor: &mut Tensor, observe: impl FnMut(usize, &Run)) -> Result<()> {
        let Some((search, settings, starts)) = &mut self.search else {
            return self.iteration.pass(tensor, observe);
        };
        if let Some(start) = search.step(tensor)? {
            starts[0].copy_from_slice(&start);
            self.iteration = Iteration::new(*settings, starts).into();
            self.search = None;
        }
        Ok(())
    }
}
