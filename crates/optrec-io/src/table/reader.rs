//! A table that is being read.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use optrec::grid::Polygon;
use optrec::text::counted;
use optrec::{Decimal, Frame, Notation, find_column};

use super::body::Body;
use super::record::Record;
use super::source::{self, Opened, Stored};
use super::{Block, Header, TableOptions, layout};
use crate::Result;
use crate::error::reject;

/// A block ends at this many rows, or once it takes this many bytes.
const BLOCK: (usize, usize) = (16_384, 2 << 20);

/// A table whose header has been read.
pub struct Table {
    pub(super) columns: Arc<[String]>,
    /// The type of each column, for a format that keeps types.
    pub(super) types: Vec<Stored>,
    pub(super) has_header: bool,
    /// Whether the user said where the header is, or that there is none.
    pub(super) is_header_stated: bool,
    pub(super) notation: Notation,
    pub(super) body: Body,
    decimals: Vec<Option<Decimal>>,
    point_is_usual: bool,
    is_sheet: bool,
    rows_read: usize,
    /// The bytes and cells of the last block, which the next will be like.
    room: [usize; 2],
    /// How many times the usual size its blocks are.
    pub(super) blocks: usize,
    pub(super) most_rows: usize,
    zones: Option<Vec<Vec<Polygon>>>,
}

impl Table {
    /// Opens the file at `path`, where `-` is standard input. Its kind is told by its bytes, not by its name.
    ///
    /// # Errors
    /// If it cannot be opened, is no table, or leaves open where its header is.
    pub fn open(path: &Path, options: &TableOptions) -> Result<Self> {
        if path == Path::new("-") {
            return Self::from_reader(io::stdin(), options);
        }
        Self::new(source::open_file(File::open(path)?, options)?, options)
    }

    /// Reads a table from any source of bytes.
    ///
    /// # Errors
    /// As [`Table::open`].
    pub fn from_reader(reader: impl Read + Send + 'static, options: &TableOptions) -> Result<Self> {
        Self::new(source::open(Box::new(reader), options)?, options)
    }

    /// A table that is in memory.
    ///
    /// # Errors
    /// None: the result is as that of the other ways to open a table.
    pub fn of_frame(frame: Frame) -> Result<Self> {
        Self::new(source::frame::open(frame), &TableOptions::default())
    }

    fn new(
        Opened { mut source, declared, separator, mut remarks, zones }: Opened,
        options: &TableOptions,
    ) -> Result<Self> {
        let (mut head, mut layout, mut notation) = (Vec::new(), None, options.notation.clone());
        let is_sheet = declared.is_none() && separator.is_none();
        let (names, types) = match declared {
            Some(declared) => declared,
            None => {
                let above = if let Some(Header::Lines(_, last)) = options.header { last } else { 0 };
                head = source::head(&mut *source, above)?;
                let found = layout.insert(layout::find(&head, options.header, &notation, separator == Some(b' '))?);
                head.drain(..found.start);
                remarks.append(&mut found.remarks);
                notation.missing.append(&mut found.marks);
                (found.names.clone(), vec![Stored::Text; found.has_values.len()])
            }
        };
        let name = |place: usize| match &names {
            Some(names) if names[place].trim().is_empty() => format!("Unnamed: {place}"),
            Some(names) => names[place].clone(),
            None if place > 0 && place + 1 == types.len() => "y".into(),
            None => format!("x{}", place + 1),
        };
        let mut body = Body::new(source, head, layout, notation.clone());
        let columns = Arc::<[String]>::from_iter((0..types.len()).map(name));
        (body.remarks, body.kinds) =
            (remarks, notation.kind.as_ref().and_then(|kind| find_column(&columns, kind).ok()));
        Ok(Self {
            columns,
            has_header: names.is_some(),
            is_header_stated: options.header.is_some(),
            decimals: vec![notation.decimal; types.len()],
            // Spreadsheets turn to semicolons where the decimal mark is a comma.
            point_is_usual: separator != Some(b';'),
            is_sheet,
            rows_read: 0,
            room: [0; 2],
            blocks: 1,
            most_rows: usize::MAX,
            zones,
            types,
            notation,
            body,
        })
    }

    /// The names of the columns. Without a header they are `x1`, `x2`, … and `y` for the last.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The place of the column with this name.
    ///
    /// # Errors
    /// As [`find_column`].
    pub fn find(&self, name: &str) -> Result<usize> {
        Ok(find_column(&self.columns, name)?)
    }

    /// The polygons of each row, if it is GeoJSON of zones. Its rows are then their properties, and are not read before this.
    pub fn take_zones(&mut self) -> Option<Vec<Vec<Polygon>>> {
        self.zones.take()
    }

    pub(super) fn refuse_zones(&self) -> Result<()> {
        if self.zones.is_some() {
            reject!(
                "its features are polygons, where a row must be one point. Polygons serve as --domain or --mask, and as zones for predict"
            );
        }
        Ok(())
    }

    /// Takes what a user should be told so far, such as lines that were passed over.
    pub fn take_remarks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.body.remarks)
    }

    /// The next rows, if any are left.
    ///
    /// # Errors
    /// If the file cannot be read, or a row does not have a cell for each column.
    pub fn next_block(&mut self) -> Result<Option<Block>> {
        self.refuse_zones()?;
        let (mut cells, mut row) = (Record::with_capacity(self.room), Record::default());
        let (before, width) = (self.rows_read, self.columns.len());
        let (rows, bytes) = (self.most_rows.min(self.blocks * BLOCK.0), self.blocks * BLOCK.1);
        while self.rows_read - before < rows && cells.bytes() < bytes && self.body.read(&mut row)? {
            self.rows_read += 1;
            if row.len() != width && (row.len() < width || row.extent() > width) {
                reject!(
                    "row {} (line {}) has {}, but the table has {}. Correct it or, if the file was taken wrongly, state \
                     --separator or --header",
                    self.rows_read,
                    row.line,
                    counted(row.len(), "cell"),
                    counted(width, "column")
                );
            }
            cells.append(&row, width);
            if let room @ 1.. = rows - (self.rows_read - before) {
                self.rows_read += self.body.read_plain(&mut cells, room);
            }
        }
        self.room = [cells.bytes(), cells.len()];
        let block =
            Block { before, is_sheet: self.is_sheet, ..Block::new(self.columns.clone(), cells, self.notation.clone()) };
        let open = Vec::from_iter((0..width).filter(|&column| self.decimals[column].is_none()));
        let found = Decimal::of_columns(open.iter().map(|&column| block.typed(column)), self.point_is_usual);
        open.into_iter().zip(found).for_each(|(column, decimal)| self.decimals[column] = decimal);
        Ok((block.rows() > 0).then(|| Block { decimals: self.decimals.clone(), ..block }))
    }
}

/// Does `work` on each item, while another thread fetches the next. The first failure in their order ends it.
pub(super) fn overlap<T: Send + Sync, E: Send>(
    mut fetch: impl FnMut() -> Result<Option<T>, E> + Send,
    mut work: impl FnMut(&T) -> Result<(), E> + Send,
) -> Result<(), E> {
    let mut next = fetch();
    while let Some(item) = next? {
        let done;
        (done, next) = rayon::join(|| work(&item), &mut fetch);
        done?;
    }
    Ok(())
}
