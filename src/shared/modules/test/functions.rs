//! Functions for trying a connection or a template.

use crate::declare::{Extra, Rest};
use crate::modules::Function;
use crate::protocol::Returned;
use crate::system::{Observe, Result};
use crate::value::{Map, Value};
use crate::{arguments, function, map};

pub const FUNCTIONS: &[Function] = &[
    function!("test.ping", ping: Ping),
    function!(pure "test.echo", echo: Echo),
    function!(pure "test.arg", arg: Arg),
    function!(pure "test.true", always_true: True),
    function!(pure "test.false", always_false: False),
    function!(pure "test.version", version: Version),
    function!("test.sleep", sleep: Sleep),
    function!(pure "test.retcode", retcode: Retcode),
];

arguments! {
    /// Returns `True` once the host has been reached and the runner has started there.
    ///
    /// ```sh
    /// salina '*' test.ping
    /// ```
    struct Ping {}
}

fn ping(_: &Observe, _: Ping) -> Result<bool> {
    Ok(true)
}

arguments! {
    /// Returns its argument.
    ///
    /// ```sh
    /// salina '*' test.echo 'some words'
    /// ```
    struct Echo {
        /// The value to return.
        text: Value,
    }
}

fn echo(echo: Echo) -> Result<Value> {
    Ok(echo.text)
}

arguments! {
    /// Returns its arguments as they were parsed.
    ///
    /// ```sh
    /// salina '*' test.arg 1 'ports=[80, 443]'
    /// ```
    struct Arg {
        /// Any positional arguments.
        args: Rest,
        /// Any named arguments.
        kwargs: Extra,
    }
}

fn arg(given: Arg) -> Result<Map> {
    Ok(map! {"args" => given.args.0, "kwargs" => given.kwargs.0})
}

arguments! {
    /// Returns `True`.
    ///
    /// ```sh
    /// salina '*' test.true
    /// ```
    struct True {}
}

fn always_true(_: True) -> Result<bool> {
    Ok(true)
}

arguments! {
    /// Returns `False`.
    ///
    /// ```sh
    /// salina '*' test.false
    /// ```
    struct False {}
}

fn always_false(_: False) -> Result<bool> {
    Ok(false)
}

arguments! {
    /// Waits, then returns `True`.
    ///
    /// ```sh
    /// salina '*' test.sleep 5
    /// ```
    struct Sleep {
        /// Seconds to wait.
        length: std::time::Duration,
    }
}

fn sleep(_: &Observe, sleep: Sleep) -> Result<bool> {
    std::thread::sleep(sleep.length);
    Ok(true)
}

arguments! {
    /// Returns `True` with the given return code, to see how a script takes a failed host.
    ///
    /// ```sh
    /// salina '*' test.retcode 3
    /// ```
    struct Retcode {
        /// The return code.
        code: i32 = 42,
    }
}

fn retcode(wanted: Retcode) -> Result<Returned> {
    Ok(Returned {
        value: true.into(),
        retcode: wanted.code,
    })
}

arguments! {
    /// Returns the release of Salt whose behaviour salina has. `salina --version` gives its own.
    ///
    /// ```sh
    /// salina '*' test.version
    /// ```
    struct Version {}
}

fn version(_: Version) -> Result<String> {
    let [major, minor] = crate::system::grains::SALT_VERSION;
    Ok(format!("{major}.{minor}"))
}
