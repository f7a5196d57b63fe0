//! The `csv` outputter, which has the rows of `table`.

use super::paint::defuse;
use super::tables::columns;
use crate::value::{Map, Value};

/// What a spreadsheet takes for the start of a formula, with the full-width forms.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn of_rows(rows: &[Map]) -> String {
    let keys = columns(rows);
    let headings = Vec::from_iter(keys.iter().map(|key| cell(key)));
    let cells = |row: &Map| {
        Vec::from_iter(
            keys.iter()
                .map(|key| row.get(*key).map(cell).unwrap_or_default()),
        )
    };
    let lines = [headings].into_iter().chain(rows.iter().map(cells));
    lines.map(|cells| cells.join(",") + "\n").collect()
}

fn cell(value: &Value) -> String {
    let mut text = defuse(&value.to_string());
    let is_number = match value {
        Value::Int(_) => true,
        Value::Float(number) => number.is_finite(),
        _ => false,
    };
    if !is_number && text.trim_start().starts_with(FORMULA_STARTS) {
        text.insert(0, '\'');
    }
    // Some spreadsheets split at a semicolon or a tab as well.
    match text.is_empty() || text.contains([',', '"', '\n', '\r', ';', '\t']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let rows = [
            map! {"=key" => " =1+1", "b" => -5},
            map! {"=key" => "@a,\"b\"\nc", "b" => "-5"},
            map! {"b" => "a;=1"},
        ];
        let wanted = "'=key,b\n' =1+1,-5\n\"'@a,\"\"b\"\"\nc\",'-5\n,\"a;=1\"\n";
        assert_eq!(of_rows(&rows), wanted);
    }
}
