//! A destination that is written whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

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
    file: File,
    draft: Arc<Draft>,
    unsynced: usize,
    syncing: Option<JoinHandle<io::Result<()>>>,
}

/// A temporary file beside its destination. Dropping it removes it.
type Draft = Mutex<Option<AtomicWriteFile>>;

/// The outputs of a program that wants to be able to exit at any moment.
#[derive(Default)]
pub struct Outputs {
    drafts: Vec<Weak<Draft>>,
    has_committed: bool,
}

static OUTPUTS: OnceLock<Mutex<Outputs>> = OnceLock::new();

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Outputs {
    /// Keeps track of the files that are started from now on. A library must not, since a fork would inherit the lock.
    pub fn track() {
        *locked(OUTPUTS.get_or_init(Mutex::default)) = Self::default();
    }

    fn tracked() -> Option<MutexGuard<'static, Self>> {
        OUTPUTS.get().map(locked)
    }

    /// Whether a file has been put in place since then.
    pub fn has_committed() -> bool {
        Self::tracked().is_some_and(|outputs| outputs.has_committed)
    }

    /// Removes every unfinished file. The process must then exit: any thread that starts or commits one waits for ever.
    pub fn abandon() {
        // A thread that ran out of memory may hold the lock itself.
        let soon = |outputs: &'static Mutex<Self>| {
            (0..100).find_map(|_| outputs.try_lock().inspect_err(|_| thread::sleep(Duration::from_millis(10))).ok())
        };
        let outputs = OUTPUTS.get().and_then(soon);
        let drafts = outputs.iter().flat_map(|outputs| &outputs.drafts).filter_map(Weak::upgrade);
        drafts.for_each(|draft| drop(locked(&draft).take()));
        std::mem::forget(outputs);
    }
}

impl Replacement {
    fn open(path: &Path) -> io::Result<Self> {
        let (mut outputs, draft) = (Outputs::tracked(), AtomicWriteFile::open(path)?);
        let (file, draft) = (draft.as_file().try_clone()?, Arc::new(Mutex::new(Some(draft))));
        outputs.iter_mut().for_each(|outputs| outputs.drafts.push(Arc::downgrade(&draft)));
        Ok(Self { file, draft, unsynced: 0, syncing: None })
    }

    fn commit(mut self) -> io::Result<()> {
        self.wait()?;
        let mut outputs = Outputs::tracked();
        locked(&self.draft).take().map_or(Ok(()), AtomicWriteFile::commit)?;
        outputs.iter_mut().for_each(|outputs| outputs.has_committed = true);
        Ok(())
    }

    fn wait(&mut self) -> io::Result<()> {
        self.syncing.take().map_or(Ok(()), |thread| thread.join().unwrap_or(Err(io::ErrorKind::Other.into())))
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= SYNC_BYTES && self.syncing.as_ref().is_none_or(JoinHandle::is_finished) {
            self.wait()?;
            let file = self.file.try_clone()?;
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
            Sink::File(replacement) => replacement.commit(),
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
