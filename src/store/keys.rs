//! Where each record lives in the state table. Numbers are big-endian, so that they sort.
//!
//! | Key | Record |
//! |---|---|
//! | `c` queue number | messages that must leave a stream |
//! | `m` slot user 0 [`Shelf`] … | a mind and its past |
//! | `p` | the daemon's progress |
//! | `s` bucket slot user 0 hash | a percept id or a reply, until its bucket expires |
//! | `u` user | nothing; lists the users in order |
//! | `w` clock time user | nothing; lists the wake times of each clock in order |

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::ops::{Deref, Range};

use smallvec::SmallVec;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::mind::terms::UserId;
use crate::time::Timestamp;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Key(SmallVec<u8, 40>);

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }
}

impl Deref for Key {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        self
    }
}

/// As their bytes. A percept costs some hundred comparisons, which are too short to be worth a library call.
impl Ord for Key {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let (mut ours, mut theirs) = (&**self, &**other);
        while let (Some((a, a_rest)), Some((b, b_rest))) =
            (ours.split_first_chunk(), theirs.split_first_chunk())
        {
            if a != b {
                return u64::from_be_bytes(*a).cmp(&u64::from_be_bytes(*b));
            }
            (ours, theirs) = (a_rest, b_rest);
        }
        ours.iter().cmp(theirs)
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Users hash to this many slots, so that a range of keys is a fair share of them.
const SLOTS: u64 = 4096;

/// The kinds of record in a mind. The first four are loaded with it, in one scan.
#[derive(Clone, Copy)]
pub enum Shelf {
    Head = 1,
    Hobby = 2,
    /// By number.
    OpenGoal = 3,
    /// By name.
    Part = 4,
    /// By number.
    ClosedGoal = 0x80,
    /// A goal's number, by its id.
    Number = 0x81,
    /// By title key.
    Closures = 0x82,
    /// By goal number and revision.
    History = 0x83,
    /// By number.
    Audit = 0x84,
    /// By place.
    File = 0x85,
}

fn key(parts: &[&[u8]]) -> Key {
    let mut key = Key::default();
    parts.iter().for_each(|part| key.0.extend_from_slice_copy(part));
    key
}

fn slot(user: &str) -> [u8; 2] {
    ((xxh3_64(user.as_bytes()) % SLOTS) as u16).to_be_bytes()
}

/// Each partition is a range of slots.
pub fn partition_of(user: &str, partitions: usize) -> usize {
    usize::from(u16::from_be_bytes(slot(user))) * partitions / SLOTS as usize
}

fn time(at: Timestamp) -> [u8; 8] {
    at.millis().max(0).to_be_bytes()
}

fn in_mind(user: &UserId, shelf: u8, rest: &[u8]) -> Key {
    key(&[b"m", &slot(user), user.as_bytes(), &[0, shelf], rest])
}

pub fn named(user: &UserId, shelf: Shelf, name: &str) -> Key {
    in_mind(user, shelf as u8, name.as_bytes())
}

pub fn numbered(user: &UserId, shelf: Shelf, number: u64) -> Key {
    in_mind(user, shelf as u8, &number.to_be_bytes())
}

pub fn head(user: &UserId) -> Key {
    named(user, Shelf::Head, "")
}

pub fn history(user: &UserId, goal: u64, revision: u64) -> Key {
    key(&[&numbered(user, Shelf::History, goal), &revision.to_be_bytes()])
}

pub fn file(user: &UserId, place: [u64; 3]) -> Key {
    in_mind(user, Shelf::File as u8, place.map(u64::to_be_bytes).as_flattened())
}

pub fn everything_of(user: &UserId) -> Range<Key> {
    in_mind(user, 0, &[])..in_mind(user, u8::MAX, &[])
}

pub fn loaded_part_of(user: &UserId) -> Range<Key> {
    head(user)..in_mind(user, Shelf::ClosedGoal as u8, &[])
}

/// The shelf that a key in this user's mind is on, and its place there.
pub fn shelf_of<'a>(user: &UserId, key: &'a [u8]) -> Option<(u8, &'a [u8])> {
    key.get(user.len() + 4..)?.split_first().map(|(shelf, place)| (*shelf, place))
}

/// The user whom a record is about.
pub fn owner(key: &[u8]) -> Option<&str> {
    let start = match key.first()? {
        b'm' => 3,
        b's' => 11,
        b'u' => 1,
        b'w' => 10,
        _ => return None,
    };
    str::from_utf8(key.get(start..)?.split(|byte| *byte == 0).next()?).ok()
}

pub fn is_of_a_mind(key: &[u8]) -> bool {
    key.starts_with(b"m")
}

/// A remembered key as it would be in another bucket. Any other key stays as it is.
pub fn moved_to(bucket: Timestamp, old: &[u8]) -> Key {
    if old.starts_with(b"s") { key(&[b"s", &time(bucket), without_bucket(old)]) } else { old.into() }
}

pub fn chore(queue: usize, number: u64) -> Key {
    key(&[b"c", &[queue as u8], &number.to_be_bytes()])
}

pub fn chores() -> Range<Key> {
    key(&[b"c"])..key(&[b"d"])
}

pub fn only(one: &[u8]) -> Range<Key> {
    key(&[one])..key(&[one, &[0]])
}

/// The keys that start with this one, which ends in text. No text in UTF-8 holds the byte 255.
pub fn extending(start: Key) -> Range<Key> {
    let end = key(&[&start, &[u8::MAX]]);
    start..end
}

pub fn everything() -> Range<Key> {
    key(&[])..key(&[&[u8::MAX]])
}

pub fn progress() -> Key {
    key(&[b"p"])
}

/// `names` say what is remembered, such as a source and a percept id.
pub fn remembered(bucket: Timestamp, user: &UserId, names: [&str; 3]) -> Key {
    let mut named = SmallVec::<u8, 128>::new();
    for name in names {
        named.extend_from_slice_copy(&(name.len() as u32).to_le_bytes());
        named.extend_from_slice_copy(name.as_bytes());
    }
    key(&[b"s", &time(bucket), &slot(user), user.as_bytes(), &[0], &xxh3_128(&named).to_be_bytes()])
}

pub fn remembered_of(bucket: Timestamp, user: &UserId) -> Range<Key> {
    let bound = |end| key(&[b"s", &time(bucket), &slot(user), user.as_bytes(), &[end]]);
    bound(0)..bound(1)
}

pub fn all_remembered() -> Range<Key> {
    key(&[b"s"])..key(&[b"t"])
}

/// The part of a remembered key that is the same in every bucket, or all of another.
pub fn without_bucket(key: &[u8]) -> &[u8] {
    key.get(9..).filter(|_| key.starts_with(b"s")).unwrap_or(key)
}

/// Holds the keys that the sieve knows of, which are those of closures and of what is remembered.
pub fn all_sifted() -> Range<Key> {
    key(&[b"m"])..all_remembered().end
}

/// Unless the sieve knows of such keys, where the next that it does know of may be.
pub fn next_sifted(after: &[u8]) -> Option<Key> {
    let Some(user) = owner(after).filter(|_| is_of_a_mind(after)).and_then(UserId::new) else {
        return Some(all_remembered().start).filter(|start| after < &**start);
    };
    match shelf_of(&user, after)?.0.cmp(&(Shelf::Closures as u8)) {
        Ordering::Less => Some(named(&user, Shelf::Closures, "")),
        Ordering::Equal => None,
        Ordering::Greater => Some(everything_of(&user).end),
    }
}

pub fn buckets_before(bucket: Timestamp) -> Range<Key> {
    key(&[b"s"])..key(&[b"s", &time(bucket)])
}

pub fn user(user: &UserId) -> Key {
    key(&[b"u", user.as_bytes()])
}

pub fn users_from(first: Option<&UserId>) -> Range<Key> {
    first.map_or_else(|| key(&[b"u"]), user)..key(&[b"v"])
}

pub fn read_user(key: &[u8]) -> Option<UserId> {
    UserId::new(str::from_utf8(key.get(1..)?).ok()?)
}

pub fn wake(clock: usize, at: Timestamp, user: &UserId) -> Key {
    key(&[b"w", &[clock as u8], &time(at), user.as_bytes()])
}

pub fn wakes_from(clock: usize, at: Timestamp) -> Range<Key> {
    key(&[b"w", &[clock as u8], &time(at)])..key(&[b"w", &[clock as u8 + 1]])
}

pub fn read_wake(key: &[u8]) -> Option<(Timestamp, UserId)> {
    let at = i64::from_be_bytes(*key.get(2..)?.first_chunk()?);
    Some((Timestamp::from_millis(at), read_user(key.get(9..)?)?))
}
