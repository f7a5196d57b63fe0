//! Counts what each thread takes from the heap, so that no way of making a value escapes the limits.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use mimalloc::MiMalloc;

/// About what the allocator adds to each block.
const OVERHEAD: usize = 16;
const EFFORT_PER_BLOCK: u64 = 30;
const BYTES_PER_EFFORT: usize = 4;
/// mimalloc is much quicker with the small blocks that compiling takes. The system's allocator grows
/// a large one without a copy, and gives it back at once.
const LARGEST_SMALL: usize = 16 << 10;

/// Both counts wrap, and only a difference between two readings means anything.
#[derive(Clone, Copy)]
pub struct Reading {
    /// Bytes taken, less those given back.
    pub held: usize,
    pub effort: u64,
}

thread_local! {
    pub static METER: Cell<Reading> = const { Cell::new(Reading { held: 0, effort: 0 }) };
}

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

fn count(taken: usize, given_back: usize) {
    METER.with(|meter| {
        let Reading { held, mut effort } = meter.get();
        if taken > given_back {
            let filling = ((taken - given_back) / BYTES_PER_EFFORT) as u64;
            effort = effort.wrapping_add(EFFORT_PER_BLOCK + filling);
        }
        let held = held.wrapping_add(taken).wrapping_sub(given_back);
        meter.set(Reading { held, effort });
    });
}

// SAFETY: a block's size, which callers must give truly, says which allocator it belongs to. `count`
// neither allocates nor panics: its cell has no destructor, and so lasts as long as the thread.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() + OVERHEAD, 0);
        unsafe { owner(layout.size()).alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() + OVERHEAD, 0);
        unsafe { owner(layout.size()).alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        let old = layout.size();
        if (old <= LARGEST_SMALL) == (size <= LARGEST_SMALL) {
            return unsafe { owner(old).realloc(block, layout, size) };
        }
        unsafe {
            let moved = owner(size).alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, old.min(size));
                owner(old).dealloc(block, layout);
            }
            moved
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size() + OVERHEAD);
        unsafe { owner(layout.size()).dealloc(block, layout) }
    }
}

#[inline(always)]
fn owner(size: usize) -> &'static dyn GlobalAlloc {
    if size <= LARGEST_SMALL {
        &MiMalloc
    } else {
        &System
    }
}
