//! The sizes and symbols of a firmware image.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

pub struct Image {
    pub path: PathBuf,
    /// Bytes of code, constants and initial values.
    pub flash: u64,
    /// Bytes of statics.
    pub ram: u64,
    /// Bytes of statics that have initial values.
    pub data: u64,
    /// Each symbol's mangled name, and the name of its section.
    symbols: Vec<(String, String)>,
}

impl Image {
    pub fn read(path: PathBuf) -> Result<Self> {
        let bytes = std::fs::read(&path)?;
        let elf = object::File::parse(&*bytes)?;
        let size_of = |kinds: &[SectionKind]| {
            let sections = elf
                .sections()
                .filter(|section| kinds.contains(&section.kind()));
            sections.map(|section| section.size()).sum()
        };
        let symbols = elf.symbols().filter_map(|symbol| {
            let section = elf.section_by_index(symbol.section_index()?).ok()?;
            Some((symbol.name().ok()?.into(), section.name().ok()?.into()))
        });
        Ok(Self {
            flash: size_of(&[
                SectionKind::Text,
                SectionKind::ReadOnlyData,
                SectionKind::Data,
            ]),
            ram: size_of(&[SectionKind::Data, SectionKind::UninitializedData]),
            data: size_of(&[SectionKind::Data]),
            symbols: symbols.collect(),
            path,
        })
    }

    /// Decodes `output`, which is either defmt frames or plain text.
    pub fn decode(&self, output: &[u8]) -> Result<String> {
        let table = defmt_decoder::Table::parse(&std::fs::read(&self.path)?)?;
        let Some(table) = table else {
            return Ok(String::from_utf8_lossy(output).into());
        };
        let mut frames = table.new_stream_decoder();
        frames.received(output);
        let mut text = String::new();
        loop {
            match frames.decode() {
                Ok(frame) => text += &format!("{}\n", frame.display(false)),
                Err(defmt_decoder::DecodeError::UnexpectedEof) => return Ok(text),
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// How many symbols belong to panics or formatting.
    pub fn count_panic_and_format_symbols(&self) -> usize {
        let is_panic_or_format =
            |name: &&String| name.contains("panic") || name.contains("4core3fmt");
        self.symbols
            .iter()
            .map(|(name, _)| name)
            .filter(is_panic_or_format)
            .count()
    }

    /// Checks that there is no allocator, and that every static with `POOL` in its name is in
    /// `.bss`.
    pub fn check_layout(&self) -> Result<()> {
        let mut pool_count = 0;
        for (name, section) in &self.symbols {
            let allocators = ["__rust_alloc", "malloc", "pvPortMalloc", "_sbrk"];
            ensure!(
                !allocators.iter().any(|part| name.contains(part)),
                "{name} is an allocator"
            );
            // `pool!` also gives that name to a type, which is part of the names of functions.
            if name.contains("POOL") && !name.contains("NamedConfig") {
                ensure!(section == ".bss", "{name} is in {section}, not in .bss");
                pool_count += 1;
            }
        }
        ensure!(
            pool_count > 0,
            "no static in {} is named POOL",
            self.path.display()
        );
        Ok(())
    }
}
