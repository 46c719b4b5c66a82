//! A table that is in memory already, so that it can be written as any other is.

use optrec::{Cells, Frame};

use super::{Opened, Source, Stored};
use crate::Result;
use crate::table::record::Record;

struct Rows {
    frame: Frame,
    next: usize,
}

pub fn open(frame: Frame) -> Opened {
    let stored = |column: usize| match frame.cells(column) {
        Cells::Times(seconds) if seconds.iter().all(|seconds| seconds.is_nan() || seconds % 86_400.0 == 0.0) => {
            Stored::Date
        }
        cells => Stored::of(cells),
    };
    let declared = Some((Some(frame.names().to_vec()), (0..frame.names().len()).map(stored).collect()));
    Opened { declared, ..Opened::new(Rows { frame, next: 0 }) }
}

impl Source for Rows {
    fn read(&mut self, row: &mut Record) -> Result<bool> {
        row.clear();
        if self.next == self.frame.rows() {
            return Ok(false);
        }
        row.push_row(&self.frame, self.next);
        self.next += 1;
        row.line = self.next;
        Ok(true)
    }
}
