//! A destination that is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::thread::{self, JoinHandle};

use atomic_write_file::AtomicWriteFile;

/// A long file is sent on to the disk after every so many bytes.
const SYNC_BYTES: usize = 4 << 20;

/// A file that replaces any earlier one only on [`Output::commit`], or a stream that is written as it goes.
pub struct Output(BufWriter<Sink>);

enum Sink {
    File(Replacement),
    Stream(Box<dyn Write + Send>),
}

/// A file must reach the disk before it replaces another. Most of that wait is spent beside the work, not after it.
struct Replacement {
    file: AtomicWriteFile,
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl Replacement {
    fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { file: AtomicWriteFile::open(path)?, unsynced: 0, syncing: None })
    }

    fn wait(&mut self) -> io::Result<()> {
        self.syncing.take().map_or(Ok(()), |thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into())))
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= SYNC_BYTES && self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait()?;
            let file = self.file.as_file().try_clone()?;
            (self.syncing, self.unsynced) = (Some(thread::Builder::new().spawn(move || file.sync_data())?), 0);
        }
        self.file.write(bytes).inspect(|count| self.unsynced += count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Output {
    /// Starts to write to `path`, where `-` is standard output. A link is followed, and a pipe or device stays.
    ///
    /// # Errors
    /// If the folder does not exist or cannot be written to.
    pub fn create(path: &Path) -> io::Result<Self> {
        let sink = match fs::metadata(path) {
            _ if path == Path::new("-") => Sink::Stream(Box::new(io::stdout())),
            Ok(found) if found.is_file() => Sink::File(Replacement::open(&fs::canonicalize(path)?)?),
            Ok(_) => Sink::Stream(Box::new(File::options().write(true).open(path)?)),
            Err(_) => Sink::File(Replacement::open(path)?),
        };
        Ok(Self(BufWriter::with_capacity(1 << 16, sink)))
    }

    /// Writes a text to `path`, whole or not at all.
    ///
    /// # Errors
    /// As [`Output::create`] and [`Output::commit`].
    pub fn save(path: &Path, text: &str) -> io::Result<()> {
        let mut output = Self::create(path)?;
        output.write_all(text.as_bytes()).and_then(|()| output.commit())
    }

    /// Puts the file in place. Dropping an output instead leaves what was there before.
    ///
    /// # Errors
    /// If the data cannot all be written.
    pub fn commit(self) -> io::Result<()> {
        match self.0.into_inner()? {
            Sink::File(mut replacement) => replacement.wait().and_then(|()| replacement.file.commit()),
            Sink::Stream(mut stream) => stream.flush(),
        }
    }
}

impl Sink {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::File(file) => file,
            Self::Stream(stream) => stream,
        }
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
