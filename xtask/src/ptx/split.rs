//! Cuts rustc's one PTX module into a module for each kernel, so that the driver compiles only what a job launches.
//!
//! A kernel's text is freed of all that depends on its neighbours or on the checkout's path: LLVM numbers labels across
//! the module, and names constants by a hash. Registers are already numbered within each function.

use regex_lite::{Captures, Regex};
use std::collections::HashMap;

/// What the driver may assume of a launch when it allots registers. rustc has no attribute for it.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub threads: u32,
    pub blocks: u32,
}

/// rustc's output, without comments or empty lines.
pub struct Assembly(String);

impl Assembly {
    pub fn new(text: &str) -> Self {
        let code = text.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim_end());
        Assembly(code.filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect())
    }

    /// The module that holds the entry `name` and the constants that it reads.
    pub fn module(&self, name: &str, bounds: Bounds) -> Option<String> {
        let start = self.0.find(&format!(".visible .entry {name}("))?;
        let (signature, rest) = self.0[start..].split_once("\n{\n")?;
        let body = block(rest)?;

        let mut names = PlainNames::default();
        let body = names.replace_in(body);
        let preamble = [".version", ".target", ".address_size", ".extern .shared"];
        let mut lines: Vec<_> = self.declarations(&preamble).map(str::to_owned).collect();
        let mut constants: Vec<_> =
            self.declarations(&[".global", ".const"]).filter_map(|line| names.declaration(line)).collect();
        constants.sort();
        constants.extend(self.called_functions(&body));
        lines.extend(constants);

        let Bounds { threads, blocks } = bounds;
        Some(format!(
            "{}\n{signature}\n.maxntid {threads}, 1, 1\n.minnctapersm {blocks}\n{{\n{body}}}\n",
            lines.join("\n")
        ))
    }

    /// The declarations of the driver's functions that `body` calls.
    fn called_functions(&self, body: &str) -> Vec<String> {
        let declarations = self.0.split(".extern .func").skip(1).filter_map(|rest| rest.split_once(';'));
        let is_called = |text: &&str| text.split_whitespace().next().is_some_and(|name| body.contains(name));
        declarations.map(|(text, _)| text).filter(is_called).map(|text| format!(".extern .func{text};")).collect()
    }

    fn declarations(&self, directives: &[&str]) -> impl Iterator<Item = &str> {
        self.0.lines().filter(|line| directives.iter().any(|directive| line.starts_with(directive)))
    }
}

/// `text` up to the brace that closes the block it lies in.
fn block(text: &str) -> Option<&str> {
    let mut depth = 1;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })?;
    Some(&text[..end])
}

/// Names for labels and constants, numbered in the order of their first use.
struct PlainNames {
    generated: Regex,
    given: HashMap<String, String>,
}

impl Default for PlainNames {
    fn default() -> Self {
        let generated =
            Regex::new(r"\$L_\w+|\b(?:anon_|alloc_|switch_\$_table|__unnamed_)[\w$]+").expect("a valid pattern");
        PlainNames { generated, given: HashMap::new() }
    }
}

impl PlainNames {
    fn replace_in(&mut self, text: &str) -> String {
        let rename = |found: &Captures| {
            let (kind, number) = (if found[0].starts_with('$') { "$label" } else { "constant" }, self.given.len());
            self.given.entry(found[0].to_owned()).or_insert_with(|| format!("{kind}_{number}")).clone()
        };
        self.generated.replace_all(text, rename).into_owned()
    }

    /// `line` under its plain name, if it declares a constant that has one.
    fn declaration(&self, line: &str) -> Option<String> {
        let name = self.generated.find(line)?.as_str();
        Some(line.replace(name, self.given.get(name)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, index: usize, constant: &str) -> String {
        format!(
            ".visible .entry {name}(\n\t.param .u32 {name}_param_0\n) // @{name}\n{{\n\n$L__BB{index}_1:\n{{\n\
             \tmov.b64 %rd1, {constant};\n}}\n\tbra.uni $L__BB{index}_1;\n}}\n"
        )
    }

    #[test]
    fn a_module_does_not_depend_on_its_neighbours() {
        let module = |text: String| Assembly::new(&text).module("second", Bounds { threads: 64, blocks: 2 }).unwrap();
        let alone =
            module(format!(".version 8.0\n.global .b8 anon_$_9f[1] = {{7}};\n{}", entry("second", 0, "anon_$_9f")));
        let together = module(format!(
            ".version 8.0\n.global .b8 anon_$_1a[1] = {{3}};\n.global .b8 anon_$_2b[1] = {{7}};\n{}{}",
            entry("first", 0, "anon_$_1a"),
            entry("second", 1, "anon_$_2b")
        ));
        assert_eq!(alone, together);
        assert_eq!(
            alone,
            ".version 8.0\n.global .b8 constant_1[1] = {7};\n.visible .entry second(\n\t.param .u32 second_param_0\n)\n\
             .maxntid 64, 1, 1\n.minnctapersm 2\n{\n$label_0:\n{\n\tmov.b64 %rd1, constant_1;\n}\n\tbra.uni $label_0;\n}\n"
        );
    }
}
