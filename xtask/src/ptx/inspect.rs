//! Finds what compiles without complaint and then starts or runs slowly, or not at all.

use std::collections::BTreeSet;

const ACCESSES: [&str; 6] = ["ld", "st", "atom", "red", "ldmatrix", "stmatrix"];
const STATE_SPACES: [&str; 5] = [".global", ".shared", ".param", ".const", ".local"];

/// The one function that the driver supplies.
const DRIVERS_FUNCTION: &str = "cudaGraphSetConditional";

/// The driver compiles about 5,000 statements a second on a slow host, and a first call should take under three seconds.
const MOST_STATEMENTS: usize = 12_500;

/// One line for each kind of fault in a kernel's `text`.
pub fn faults(text: &str) -> BTreeSet<String> {
    let mut faults = BTreeSet::new();
    let statements = text.matches(';').count();
    if statements > MOST_STATEMENTS {
        faults.insert(format!("{statements} statements would make the first call slow; {MOST_STATEMENTS} are allowed"));
    }
    for statement in text.split(';') {
        let mut words = statement.split(|c: char| c.is_whitespace() || "{}(),".contains(c));
        while let Some(word) = words.next() {
            let operation = word.split_once('.').map_or(word, |(operation, _)| operation);
            if word == ".local" {
                let declaration = words.next_back().unwrap_or_default();
                faults.insert(format!("an array is in local memory ({declaration}); index it by constants alone"));
            } else if operation == "call" {
                let callee = words.find(|word| !word.is_empty() && !word.starts_with("retval")).unwrap_or_default();
                if callee != DRIVERS_FUNCTION {
                    faults.insert(format!("a call is left out of line, to {callee}"));
                }
            } else if ACCESSES.contains(&operation) && !STATE_SPACES.iter().any(|space| word.contains(space)) {
                faults.insert(format!("{word} is a generic access; go through Global or Shared"));
            }
        }
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::faults;

    #[test]
    fn sound_code_passes() {
        let text = "ld.param.b64 %rd1, [a]; @%p1 st.relaxed.gpu.global.b32 [%rd1], 1; bar.red.popc.u32 %r1, 0, %p1;";
        assert!(faults(text).is_empty());
    }

    #[test]
    fn each_fault_is_named() {
        for (text, named) in [
            ("{\n\t.local .align 4 .b8 \t__local_depot0[64];", "__local_depot0[64]"),
            ("$label_0:\n\t@%p1 ld.v4.b32 {%r1, %r2, %r3, %r4}, [%rd1];", "ld.v4.b32"),
            ("\tcall.uni (retval0), divide, (param0);", "to divide"),
            ("\tcall.uni panic_bounds_check, ();", "to panic_bounds_check"),
            (&"mov.b32 %r1, 0;".repeat(12_501), "12501 statements"),
        ] {
            assert!(faults(text).first().is_some_and(|fault| fault.contains(named)), "{text}");
        }
    }
}
