//! `trifactor devices`: what `--device` can name, and why a GPU cannot be used.

use super::{Options, Outcome};
use crate::Device;
use crate::tools::terminal::print;
use anyhow::Result;
use serde_json::{Value, json};

/// One row of the listing, in words and as JSON.
struct Entry {
    device: String,
    description: String,
    fields: Value,
}

impl Entry {
    fn usable(device: Device, name: &str) -> Entry {
        let free = device.free_memory().ok().flatten();
        let memory = free.map_or(String::new(), |bytes| format!(", {:.1} GiB free", bytes as f64 / f64::from(1 << 30)));
        Entry {
            device: device.to_string(),
            description: format!("{name}{memory}"),
            fields: json!({ "device": device.to_string(), "usable": true, "name": name, "free_bytes": free }),
        }
    }

    fn unusable(device: String, reason: crate::Error) -> Entry {
        let fields = json!({ "device": device, "usable": false, "reason": reason.to_string() });
        Entry { device, description: format!("unusable: {reason}"), fields }
    }
}

pub fn run(options: &Options) -> Result<Outcome> {
    let gpu = |(index, gpu): (usize, crate::Result<Device>)| {
        gpu.map_or_else(|reason| Entry::unusable(format!("cuda:{index}"), reason), |gpu| Entry::usable(gpu, gpu.name()))
    };
    let mut entries = match Device::gpus() {
        Ok(gpus) => gpus.into_iter().enumerate().map(gpu).collect(),
        Err(reason) => vec![Entry::unusable("cuda".to_owned(), reason)],
    };
    entries.push(Entry::usable(Device::cpu(), "this machine's processor"));
    entries.push(Entry::usable(Device::emulator(), "the GPU kernels, run slowly on the processor"));
    let default = Device::auto().to_string();
    if options.json {
        let devices: Vec<Value> = entries.into_iter().map(|entry| entry.fields).collect();
        print(json!({ "device": default, "devices": devices }))?;
    } else {
        for Entry { device, description, .. } in entries {
            print(format_args!("{device:<9} {description}{}", if device == default { " (the default)" } else { "" }))?;
        }
    }
    Ok(Outcome::Success)
}
