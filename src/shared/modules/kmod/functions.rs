//! The `kmod` functions.

use super::states::{boot_list, lists, load_at_boot, load_now, loaded, module_of};
use crate::modules::Function;
use crate::system::text::Operand;
use crate::system::{Act, Result};
use crate::{arguments, function};

pub const FUNCTIONS: &[Function] = &[function!("kmod.load", load: Load)];

arguments! {
    /// Loads a kernel module, and returns the modules that are newly loaded or newly listed for boot.
    ///
    /// ```sh
    /// salina '*' kmod.load br_netfilter persist=True
    /// ```
    struct Load {
        /// The module.
        r#mod: Operand,
        /// Loads it at boot too.
        persist: bool = false,
    }
}

fn load(machine: &Act, call: Load) -> Result<Vec<String>> {
    let (module, before, boot) = (call.r#mod, loaded(), boot_list(call.persist)?);
    load_now(machine, &module)?;
    let mut new = &loaded() - &before;
    if let Some(mut boot) = boot.filter(|boot| !lists(boot, &module)) {
        load_at_boot(machine, &mut boot, &module)?;
        new.insert(module_of(&module));
    }
    Ok(new.into_iter().collect())
}
