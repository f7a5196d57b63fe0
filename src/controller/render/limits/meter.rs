//! Counts what each thread takes from the heap, so that no way of making a value escapes the limits.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// About what the allocator adds to each block.
const OVERHEAD: usize = 16;
const EFFORT_PER_BLOCK: u64 = 30;
const BYTES_PER_EFFORT: usize = 4;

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

// SAFETY: each call goes to the system's allocator unchanged. `count` neither allocates nor panics:
// its cell has no destructor, and so lasts as long as the thread.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() + OVERHEAD, 0);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() + OVERHEAD, 0);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size() + OVERHEAD);
        unsafe { System.dealloc(block, layout) }
    }
}
