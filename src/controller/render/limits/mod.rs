//! What the render in progress on this thread may still do.
//!
//! Every operation on a value has to count its work, so the count is kept per thread instead of
//! being passed to each of them. A session never leaves its thread.
//!
//! *Steps* count passes and values. *Effort* counts what they do not show, such as long texts and
//! long bodies of loops, in units of about a nanosecond. No clock is read, so a template that
//! renders on one machine renders on a slower one too.

pub mod costs;
mod meter;

use std::cell::Cell;

use super::error::{Error, Result, fail};
use meter::{METER, Reading};

const MOST_STEPS: usize = 20_000_000;
/// What one pass of a loop, or one call of a macro, counts for.
const STEPS_PER_PASS: usize = 4;
const BYTES_PER_STEP: usize = 64;
const MOST_EFFORT: u64 = 1_500_000_000;
/// For an expression, a statement, or a member of a collection that is walked.
const EFFORT_PER_LEVEL: usize = 20;
const MOST_MEMORY: usize = 320 << 20;
const DEEPEST: usize = 2_000;
const LONGEST_TEXT: usize = 64 << 20;

macro_rules! exceeded {
    ($($words:tt)+) => { return Err(Error::new(format!($($words)+)).discreet(true)) };
}

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    /// The meter when the render began.
    static START: Cell<Reading> = const { Cell::new(Reading { held: 0, effort: 0 }) };
    /// Once set, the render fails, even if the first error is passed over and memory is given back.
    static SPENT: Cell<Option<Spent>> = const { Cell::new(None) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static EDITS: Cell<u32> = const { Cell::new(0) };
    static TIMING: Cell<Timing> = const { Cell::new(Timing::InTurn) };
}

#[derive(Clone, Copy)]
enum Spent {
    Memory,
    Effort,
}

#[derive(Clone, Copy, PartialEq)]
enum Timing {
    InTurn,
    Ahead,
    /// A render ahead has met something that must wait for its turn.
    Abandoned,
}

/// Counts `steps` of work: about one for each value that is made or visited.
pub fn spend(steps: usize) -> Result<()> {
    STEPS.set(STEPS.get().saturating_add(steps));
    if STEPS.get() > MOST_STEPS && DEPTH.get() > 0 {
        exceeded!(
            "the template does too much work (over {MOST_STEPS} steps); does a loop never end?"
        );
    }
    check()
}

/// Counts effort that makes no value.
pub fn exert(effort: usize) -> Result<()> {
    note_effort(effort);
    check()
}

/// The same where nothing can fail. The next check sees it.
pub fn note_effort(effort: usize) {
    let mut reading = METER.get();
    let effort = (effort as u64).min(MOST_EFFORT + 1);
    reading.effort = reading.effort.wrapping_add(effort);
    METER.set(reading);
}

pub fn spend_statement() -> Result<()> {
    exert(EFFORT_PER_LEVEL)
}

/// Fails if the render has taken too much effort or memory.
pub fn check() -> Result<()> {
    reserve(0)
}

/// Comes before an operation that takes `bytes` at once.
pub fn reserve(bytes: usize) -> Result<()> {
    if DEPTH.get() == 0 {
        return Ok(());
    }
    let (now, start) = (METER.get(), START.get());
    let spent = match SPENT.get() {
        Some(spent) => spent,
        None if bytes >= now.room_since(start) => Spent::Memory,
        None if now.effort.wrapping_sub(start.effort) > MOST_EFFORT => Spent::Effort,
        None => return Ok(()),
    };
    SPENT.set(Some(spent));
    match spent {
        Spent::Memory => exceeded!(
            "the template needs over {} MB of memory; does a value keep growing?",
            MOST_MEMORY >> 20
        ),
        Spent::Effort => exceeded!(
            "the template does too much work; does a loop never end, or go over a long text?"
        ),
    }
}

/// How many more bytes the render may take.
pub fn room() -> usize {
    match DEPTH.get() {
        0 => MOST_MEMORY,
        _ => METER.get().room_since(START.get()),
    }
}

impl Reading {
    fn room_since(self, start: Self) -> usize {
        // More may have been given back than was taken.
        let taken = usize::try_from(self.held.wrapping_sub(start.held).cast_signed());
        MOST_MEMORY.saturating_sub(taken.unwrap_or(0))
    }
}

/// Runs a function of the host's, the controller's or a plug-in's. Its effort is not the template's.
pub fn aside<T>(call: impl FnOnce() -> T) -> T {
    let effort = METER.get().effort;
    let answer = call();
    METER.set(Reading {
        effort,
        ..METER.get()
    });
    answer
}

/// Reads or parses a file of the tree, which is kept for all hosts and is no value of the render's.
pub fn unmetered<T>(load: impl FnOnce() -> T) -> T {
    let before = METER.get();
    let loaded = load();
    METER.set(before);
    loaded
}

pub fn spend_pass() -> Result<()> {
    spend(STEPS_PER_PASS)
}

/// Counts the making of a text of `length` bytes. Call it first where that length is the user's.
pub fn spend_text(length: usize) -> Result<()> {
    check_text(length)?;
    spend(length / BYTES_PER_STEP)
}

/// Comes before a text of `length` bytes is put together, and then copied into a value.
pub fn reserve_text(length: usize) -> Result<()> {
    check_text(length)?;
    reserve(2 * length)
}

/// Comes before a text that is being put together grows to `length` bytes.
pub fn check_text(length: usize) -> Result<()> {
    if length > LONGEST_TEXT {
        exceeded!("the text grows beyond {} MB", LONGEST_TEXT >> 20);
    }
    reserve(length / 2)
}

pub fn check_members(count: usize) -> Result<()> {
    const MOST_MEMBERS: usize = 4_000_000;
    if count > MOST_MEMBERS {
        exceeded!("the list grows beyond {MOST_MEMBERS} members");
    }
    costs::list(count, costs::MEMBER)
}

/// One level of recursion, which ends when this is dropped.
pub struct Level(());

/// Enters a template, a macro or a nested value. The outermost level starts the counts anew.
pub fn descend() -> Result<Level> {
    match DEPTH.get() {
        0 => {
            STEPS.set(0);
            START.set(METER.get());
            SPENT.set(None);
        }
        DEEPEST.. => exceeded!(
            "recursion goes deeper than {DEEPEST} levels; does a macro, an import or a value contain itself?"
        ),
        _ => note_effort(EFFORT_PER_LEVEL),
    }
    DEPTH.set(DEPTH.get() + 1);
    Ok(Level(()))
}

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
    }
}

/// Drops the members of a container. A loop can nest values deeper than the stack could follow,
/// so what lies beyond the depth limit is leaked.
pub fn release<T>(members: T) {
    if DEPTH.get() > 2 * DEEPEST {
        return std::mem::forget(members);
    }
    DEPTH.set(DEPTH.get() + 1);
    let _level = Level(());
    drop(members);
}

/// Runs `render` ahead of its turn. `None` if it came to [`require_turn`].
pub fn ahead<T>(render: impl FnOnce() -> T) -> Option<T> {
    let before = TIMING.replace(Timing::Ahead);
    let rendered = render();
    (TIMING.replace(before) == Timing::Ahead).then_some(rendered)
}

pub fn is_ahead() -> bool {
    TIMING.get() != Timing::InTurn
}

/// Comes before a change to the pillar, the grains or the settings.
pub fn edit_lasting() -> Result<()> {
    require_turn().inspect(|()| note_edit())
}

pub fn note_edit() {
    EDITS.set(EDITS.get().wrapping_add(1));
}

/// How many such changes this thread has made, by which a worker knows that its copies are stale.
pub fn edits() -> u32 {
    EDITS.get()
}

/// Comes before anything that has a side effect, or that an earlier state could affect.
pub fn require_turn() -> Result<()> {
    if is_ahead() {
        TIMING.set(Timing::Abandoned);
        fail!("the template cannot be rendered ahead of its state");
    }
    Ok(())
}
