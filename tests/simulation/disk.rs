//! A disk in memory whose power can be cut. Each write since the last sync is then kept, lost or torn.

use std::sync::Arc;

use parking_lot::Mutex;
use redb::{BackendError, StorageBackend};

const SECTOR: usize = 512;

#[derive(Clone, Debug, Default)]
pub struct Disk {
    platter: Arc<Mutex<Platter>>,
    /// A handle from before a power cut can do nothing.
    life: u64,
}

#[derive(Debug, Default)]
struct Platter {
    life: u64,
    bytes: Vec<u8>,
    /// Where each unsynced write went, and what was there.
    overwritten: Vec<(usize, Vec<u8>)>,
    /// The power fails at this boundary.
    fuse: Option<u64>,
    boundaries: u64,
    ignores_syncs: bool,
}

impl Disk {
    pub fn fail_in(&self, boundaries: u64) {
        let platter = &mut *self.platter.lock();
        platter.fuse = Some(platter.boundaries + boundaries);
    }

    pub fn ignore_syncs(&self) {
        self.platter.lock().ignores_syncs = true;
    }

    /// A place where the power may fail. Says whether it is still on.
    pub fn boundary(&self) -> bool {
        let platter = &mut *self.platter.lock();
        if platter.life == self.life {
            platter.life += u64::from(platter.fuse.take_if(|at| *at == platter.boundaries).is_some());
            platter.boundaries += 1;
        }
        platter.life == self.life
    }

    pub fn has_power(&self) -> bool {
        self.platter.lock().life == self.life
    }

    /// Cuts the power, and gives a handle to what is left.
    pub fn reboot(&mut self, random: &mut fastrand::Rng) {
        let platter = &mut *self.platter.lock();
        let odds = if platter.ignores_syncs { 1.0 } else { [0.0, 0.1, 0.5, 1.0][random.usize(..4)] };
        for (at, old) in std::mem::take(&mut platter.overwritten).into_iter().rev() {
            let now = platter.bytes.get_mut(at..).unwrap_or_default();
            for (now, old) in now.chunks_mut(SECTOR).zip(old.chunks(SECTOR)).filter(|_| random.f32() < odds) {
                now[..old.len()].copy_from_slice(old);
            }
        }
        platter.life += 1;
        self.life = platter.life;
    }

    fn with<T>(&self, work: impl FnOnce(&mut Platter) -> Option<T>) -> Result<T, BackendError> {
        let done = self.has_power().then(|| work(&mut self.platter.lock())).flatten();
        done.ok_or_else(|| BackendError::Io(std::io::Error::other("no power, or past the end")))
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        self.with(|it| Some(it.bytes.len() as u64))
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.with(|it| {
            it.bytes.get(offset as usize..offset as usize + out.len()).map(|it| out.copy_from_slice(it))
        })
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.with(|it| {
            let mut bytes = vec![0; len as usize];
            let kept = bytes.len().min(it.bytes.len());
            bytes[..kept].copy_from_slice(&it.bytes[..kept]);
            it.bytes = bytes;
            Some(())
        })
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.boundary();
        self.with(|it| Some(it.ignores_syncs || std::mem::take(&mut it.overwritten).is_empty()))?;
        self.boundary();
        self.with(|_| Some(()))
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.with(|it| {
            let place = it.bytes.get_mut(offset as usize..offset as usize + data.len())?;
            it.overwritten.push((offset as usize, place.to_vec()));
            place.copy_from_slice(data);
            Some(())
        })
    }
}
