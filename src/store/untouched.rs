//! Lets redb repair and check a file without changing it: what it writes stays in memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

#[derive(Debug)]
pub struct Untouched {
    file: File,
    edits: Mutex<Edits>,
}

#[derive(Debug)]
struct Edits {
    len: u64,
    /// From here on the file's own bytes have been cut off.
    cut: u64,
    /// Oldest first. A repair makes few.
    writes: Vec<(u64, Vec<u8>)>,
}

impl Untouched {
    pub fn new(file: File) -> std::io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { file, edits: Mutex::new(Edits { len, cut: len, writes: Vec::new() }) })
    }
}

impl StorageBackend for Untouched {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.edits.lock().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let (edits, end) = (self.edits.lock(), offset + out.len() as u64);
        if end > edits.len {
            return Err(BackendError::Io(std::io::ErrorKind::UnexpectedEof.into()));
        }
        let (own, beyond) = out.split_at_mut((edits.cut.clamp(offset, end) - offset) as usize);
        self.file.read_exact_at(own, offset).map_err(BackendError::Io)?;
        beyond.fill(0);
        for (at, bytes) in &edits.writes {
            let (from, to) = (offset.max(*at), end.min(at + bytes.len() as u64));
            if from < to {
                let within = |start: u64| (from - start) as usize..(to - start) as usize;
                out[within(offset)].copy_from_slice(&bytes[within(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let edits = &mut *self.edits.lock();
        (edits.len, edits.cut) = (len, edits.cut.min(len));
        edits.writes.iter_mut().for_each(|(at, bytes)| bytes.truncate(len.saturating_sub(*at) as usize));
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.edits.lock().writes.push((offset, data.to_vec()));
        Ok(())
    }
}
