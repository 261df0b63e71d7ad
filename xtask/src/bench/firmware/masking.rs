//! Finds the intervals in which a Cortex-M had interrupts masked, by PRIMASK or BASEPRI.
//!
//! A trace does not show what an instruction wrote. So the program runs again, deterministically,
//! and QEMU logs the registers at each instruction that writes a mask.

use std::{collections::BTreeSet, ops::Range};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};

use super::trace::Trace;
use crate::{board::Board, image::Image};

#[derive(Clone, Copy)]
enum MaskWrite {
    /// `cpsid i` or `cpsie i`.
    Switch(bool),
    /// `msr`, from the register with this number.
    Primask(usize),
    Basepri(usize),
    BasepriMax(usize),
}

fn decode_mask_write(code: &[u8]) -> Option<MaskWrite> {
    match *code {
        [0x72, 0xB6, ..] => Some(MaskWrite::Switch(true)),
        [0x62, 0xB6, ..] => Some(MaskWrite::Switch(false)),
        [low @ 0x80..=0x8F, 0xF3, special, 0x88, ..] => {
            let register = usize::from(low & 0xF);
            match special {
                16 => Some(MaskWrite::Primask(register)),
                17 => Some(MaskWrite::Basepri(register)),
                18 => Some(MaskWrite::BasepriMax(register)),
                _ => None,
            }
        }
        _ => None,
    }
}

/// Each interval of `steps` extends from after the instruction that masks to the one that unmasks.
pub fn find_masked_intervals(
    board: &Board,
    image: &Image,
    elf: &object::File<'_>,
    steps: &[u32],
) -> Result<Vec<Range<usize>>> {
    let text = elf
        .section_by_name(".text")
        .context("the image has no .text section")?;
    let (base, code) = (text.address() as usize, text.data()?);
    let writes = steps.iter().enumerate().filter_map(|(index, &address)| {
        Some((
            index,
            address,
            decode_mask_write(code.get((address as usize).checked_sub(base)?..)?)?,
        ))
    });
    let writes = Vec::from_iter(writes);
    if writes.is_empty() {
        return Ok(Vec::new());
    }
    let ranges = BTreeSet::from_iter(writes.iter().map(|write| write.1));
    let ranges = Vec::from_iter(ranges.iter().map(|address| format!("{address:#x}+1")));
    let register_trace = Trace::from_image(
        board,
        image,
        "exec,cpu,nochain",
        &["-dfilter", &ranges.join(",")],
    )?;
    ensure!(
        writes.iter().map(|write| write.1).eq(register_trace.steps)
            && register_trace.registers.len() == writes.len(),
        "the program ran differently the second time"
    );

    let (mut primask, mut basepri, mut start) = (false, false, None);
    let mut intervals = Vec::new();
    for ((index, _, write), registers) in writes.into_iter().zip(register_trace.registers) {
        match write {
            MaskWrite::Switch(is_masked) => primask = is_masked,
            MaskWrite::Primask(from) => primask = registers[from] & 1 != 0,
            MaskWrite::Basepri(from) => basepri = registers[from] & 0xFF != 0,
            MaskWrite::BasepriMax(from) => basepri |= registers[from] & 0xFF != 0,
        }
        if primask || basepri {
            start.get_or_insert(index + 1);
        } else {
            intervals.extend(start.take().map(|start| start..index + 1));
        }
    }
    intervals.extend(start.map(|start| start..steps.len()));
    Ok(intervals)
}
