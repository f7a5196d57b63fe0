//! What the render in progress on this thread may still do.
//!
//! Every operation on a value has to count its work, so the count is kept per thread instead of
//! being passed to each of them. A session never leaves its thread.

use std::cell::Cell;

use super::error::{Error, Result, fail};

const MOST_STEPS: usize = 20_000_000;
/// What one pass of a loop, or one call of a macro, counts for.
const STEPS_PER_PASS: usize = 4;
const BYTES_PER_STEP: usize = 64;
const DEEPEST: usize = 2_000;
const LONGEST_TEXT: usize = 64 << 20;

macro_rules! exceeded {
    ($($words:tt)+) => { return Err(Error::new(format!($($words)+)).discreet(true)) };
}

thread_local! {
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static EDITS: Cell<u32> = const { Cell::new(0) };
    static TIMING: Cell<Timing> = const { Cell::new(Timing::InTurn) };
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
    if STEPS.get() > MOST_STEPS {
        exceeded!(
            "the template does too much work (over {MOST_STEPS} steps); does a loop never end?"
        );
    }
    Ok(())
}

pub fn spend_pass() -> Result<()> {
    spend(STEPS_PER_PASS)
}

/// Counts the making of a text of `length` bytes. Call it first where that length is the user's.
pub fn spend_text(length: usize) -> Result<()> {
    check_text(length)?;
    spend(length / BYTES_PER_STEP)
}

pub fn check_text(length: usize) -> Result<()> {
    if length > LONGEST_TEXT {
        exceeded!("the text grows beyond {} MB", LONGEST_TEXT >> 20);
    }
    Ok(())
}

pub fn check_members(count: usize) -> Result<()> {
    const MOST_MEMBERS: usize = 4_000_000;
    if count > MOST_MEMBERS {
        exceeded!("the list grows beyond {MOST_MEMBERS} members");
    }
    Ok(())
}

/// One level of recursion, which ends when this is dropped.
pub struct Level(());

/// Enters a template, a macro or a nested value. The outermost level starts a new count of steps.
pub fn descend() -> Result<Level> {
    match DEPTH.get() {
        0 => STEPS.set(0),
        DEEPEST.. => exceeded!(
            "recursion goes deeper than {DEEPEST} levels; does a macro, an import or a value contain itself?"
        ),
        _ => {}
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
