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
    Some(match event {
        Event::Batch {
            number,
            count,
            hosts,
        } => {
            map! {"event" => "batch", "number" => *number, "of" => *count, "hosts" => hosts.clone()}
        }
        Event::Halted(why) => map! {"event" => "halt", "reason" => why.to_string()},
        Event::Activity(host, Activity::Output(lines)) => {
            map! {"event" => "output", "id" => host, "text" => Masker::new().text(lines)}
        }
        Event::Activity(host, Activity::State(state)) => {
            let (_, mut fields) = state.masked(&Masker::new()).into_entry(0);
            fields.remove("__run_num__");
            let function = state.full_function();
            map! {"event" => "state", "id" => host, "function" => function, "state" => fields}
        }
        Event::Finished {
            host,
            answer,
            recording,
        } => {
            let result = history::result(host, recording.of(answer));
            map! {"event" => "host"}.into_iter().chain(result).collect()
        }
        Event::Activity(_, Activity::Around(label, answer)) => {
            let result = history::result(label, answer.masked(&Masker::new()));
            map! {"event" => "around"}
                .into_iter()
                .chain(result)
                .collect()
        }
        Event::Activity(_, Activity::Doing(_) | Activity::Said(_)) | Event::Tick => return None,
        Event::Previewing(_) | Event::Previewed | Event::Running(_) => return None,
    })
}
