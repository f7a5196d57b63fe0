//! `--events`: one JSON object for each thing that happens.

use crate::jobs::{Event, history};
use crate::map;
use crate::secrets::Masker;
use crate::value::Map;
use crate::visit::Activity;

const VERSION: i32 = 1;

pub fn start(function: &str, hosts: Vec<String>) -> Map {
    map! {"event" => "start", "version" => VERSION, "function" => function, "hosts" => hosts}
}

pub fn end(exit_code: u8) -> Map {
    map! {"event" => "end", "exit_code" => i32::from(exit_code)}
}

pub fn of(event: &Event) -> Option<Map> {
    let (name, fields) = match event {
        Event::Batch {
            number,
            count,
            hosts,
        } => (
            "batch",
            map! {"number" => *number, "of" => *count, "hosts" => hosts.clone()},
        ),
        Event::Halted(why) => ("halt", map! {"reason" => why.to_string()}),
        Event::Activity(host, Activity::Output(lines)) => (
            "output",
            map! {"id" => host, "text" => Masker::new().text(lines)},
        ),
        Event::Activity(host, Activity::State(state)) => {
            let (_, mut fields) = state.masked(&Masker::new()).entry(0);
            fields.remove("__run_num__");
            let function = format!("{}.{}", state.module, state.function);
            (
                "state",
                map! {"id" => host, "function" => function, "state" => fields},
            )
        }
        Event::Finished { host, recorded, .. } => ("host", history::result(host, recorded)),
        Event::Activity(_, Activity::Doing(_)) | Event::Tick => return None,
        Event::Previewing(_) | Event::Previewed | Event::Running(_) => return None,
    };
    Some(map! {"event" => name}.into_iter().chain(fields).collect())
}
