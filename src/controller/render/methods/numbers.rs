//! The methods of numbers.

use super::Table;

pub const INT: Table = &[
    ("bit_length", |this, _| {
        Ok((u128::BITS - this.integer()?.unsigned_abs().leading_zeros()).into())
    }),
    ("bit_count", |this, _| {
        Ok(this.integer()?.unsigned_abs().count_ones().into())
    }),
];

pub const FLOAT: Table = &[("is_integer", |this, _| {
    Ok((this.number()?.fract() == 0.0).into())
})];
