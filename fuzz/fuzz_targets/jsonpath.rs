//! The `jsonPath` of a CRD's column. The input is a path, and from the next line a JSON value.
#![no_main]

use kcp_fuzz::{anywhere, check_error, now};
use kcp_handlers::table::{IncludeObject, Printer, TableError, TableOptions};
use serde_json::{Value, json};

const MAX_PATH: usize = 1024;
const MAX_CELL: usize = 4096 + "...".len();

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let input = String::from_utf8_lossy(data);
    let (path, json) = input.split_once('\n').unwrap_or((&input, ""));
    let spec = serde_json::from_str(json).unwrap_or(Value::Null);
    let object = json!({"metadata": {"name": "w"}, "spec": spec});
    match cell("string", path, &object) {
        Ok(text) => check_cells(path, &object, &text),
        Err(error) => {
            assert!(error.to_string().contains("additionalPrinterColumns[0].jsonPath"), "{error}");
            check_error(error);
        }
    }
    check_leaves(&object, ".spec".into(), &object["spec"], &mut 4);
});

fn cell(type_: &str, path: &str, object: &Value) -> Result<Value, TableError> {
    let columns = json!([{"name": "C", "type": type_, "jsonPath": path}]);
    let crd = json!({"spec": {"versions": [{"name": "v1", "additionalPrinterColumns": columns}]}});
    let options = TableOptions::new(now()).with_include_object(IncludeObject::None);
    let mut table = Printer::from_crd(&crd, "v1")?.convert(object, options).unwrap();
    let [_name, cell] = <[Value; 2]>::try_from(table.rows.remove(0).cells).unwrap();
    Ok(cell)
}

fn check_cells(path: &str, object: &Value, text: &Value) {
    assert!(text.is_null() || text.as_str().unwrap().len() <= MAX_CELL);
    let [integer, number, boolean, date] =
        ["integer", "number", "boolean", "date"].map(|type_| cell(type_, path, object).unwrap());
    assert!(integer.is_null() || integer.is_i64());
    assert_eq!(integer.is_null(), number.is_null());
    assert!([&number, &boolean, &date].iter().filter(|cell| !cell.is_null()).count() <= 1);
    for cell in [&number, &boolean].into_iter().filter(|cell| !cell.is_null()) {
        assert!(anywhere(object, &|value| value == cell), "{cell} is not in the object");
        if let Some(text) = text.as_str() {
            let read: Value = serde_json::from_str(text).unwrap();
            assert!(read == *cell || text.parse().ok() == cell.as_f64(), "{text} for {cell}");
        }
    }

    // A path means the same further down, unless the extra steps use up the row's budget.
    let longer = format!(".items[0]{path}");
    if longer.len() <= MAX_PATH {
        let outer = json!({"metadata": {"name": "outer"}, "items": [object]});
        let below = cell("string", &longer, &outer).unwrap();
        let may_run_out = path.contains("..") || path.contains(',');
        assert!(below == *text || (below.is_null() && may_run_out), "{below} and {text}");
    }
}

/// The first few strings are each found by the path that spells out the way to them.
fn check_leaves(object: &Value, path: String, value: &Value, left: &mut usize) {
    if *left == 0 || path.len() > MAX_PATH {
        return;
    }
    match value {
        Value::String(text) if text.len() <= 4096 => {
            *left -= 1;
            assert_eq!(&cell("string", &path, object).unwrap(), value, "{path}");
        }
        Value::Array(items) => {
            for (at, item) in items.iter().enumerate() {
                let index = if at % 2 == 0 { at as i64 } else { at as i64 - items.len() as i64 };
                check_leaves(object, format!("{path}[{index}]"), item, left);
            }
        }
        // Kubernetes has no way to write an empty key, or one with a backslash.
        Value::Object(fields) => {
            for (key, field) in fields.iter().filter(|(k, _)| !k.is_empty() && !k.contains('\\')) {
                let escaped: String = key.chars().flat_map(|c| ['\\', c]).collect();
                check_leaves(object, format!("{path}.{escaped}"), field, left);
            }
        }
        _ => {}
    }
}
