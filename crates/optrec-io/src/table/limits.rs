//! The sizes past which a table is refused. `docs/reference/tables.md` states them.

use std::io;

/// Bytes in a cell.
pub const CELL: usize = 1 << 20;
/// Bytes in a row.
pub const ROW: usize = 16 << 20;
/// Cells in a row: as many as a spreadsheet has.
pub const COLUMNS: usize = 16_384;
/// Cells that a fit keeps in memory. A query has no such limit.
pub const KEPT_CELLS: usize = 200_000_000;
/// Empty cells among those of a sheet, beside 19 for each that is filled.
pub const EMPTY_CELLS: usize = 4_000_000;
/// Bytes of a file that cannot be streamed, unpacked.
pub const WHOLE: u64 = 2 << 30;

/// Refuses data that unpack to over 64 MiB plus 200 times their size.
pub fn check_unpacked(unpacked: u64, packed: u64) -> io::Result<()> {
    if unpacked > packed.saturating_mul(200).saturating_add(64 << 20) {
        return Err(io::Error::other("it unpacks to more than the limit of 64 MiB plus 200 times its size"));
    }
    Ok(())
}
