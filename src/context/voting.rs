//! Lets the ranks of a context select among a host's components together.

use super::Context;
use crate::error::Result;
use crate::ids::Rank;
use crate::select::host::Voters;

const CALL: &str = "pst_select";

impl Voters for Context {
    fn own(&self) -> Rank {
        self.rank
    }

    fn speaks(&self) -> bool {
        self.is_io_rank()
    }

    fn agree(&self, terms: Result<String>) -> Result<()> {
        let (what, value) = ("the components and their settings", terms.as_deref().unwrap_or(""));
        self.collective(CALL, |all| all.agree(self, terms.clone().map(drop), what, value))
    }

    fn least(&self, numbers: Vec<i64>) -> Result<Vec<i64>> {
        let words = numbers.into_iter().map(i64::cast_unsigned).collect();
        let words = self.collective(CALL, |all| {
            all.allreduce(self, words, |least, other| {
                for (least, &other) in least.iter_mut().zip(other) {
                    *least = (*least as i64).min(other as i64) as u64;
                }
            })
        })?;
        Ok(words.into_iter().map(u64::cast_signed).collect())
    }
}
