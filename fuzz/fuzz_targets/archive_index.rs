//! No bytes make the reader of an archived file's index panic, and what it accepts fits the file.
#![no_main]

use ccmsg_watchers::packed::Table;

fn read(file: &[u8]) -> Option<Table> {
    let read_at = |buffer: &mut [u8], offset: u64| {
        buffer.copy_from_slice(&file[offset as usize..][..buffer.len()]);
        Ok(())
    };
    Table::read(file.len() as u64, read_at).ok()
}

/// Gives the index the checksum that it needs to be looked at further.
fn seal(file: &mut [u8]) -> Option<()> {
    let entries = u32::from_le_bytes(*file.get(file.len().checked_sub(9)?..)?.first_chunk()?) as usize;
    let table_start = file.len().checked_sub(17 + 8 * entries)?;
    let label_start = table_start.checked_sub(68 + 4 * entries)?;
    let checksum = crc32fast::hash(&[&file[label_start..table_start - 4], &file[table_start..]].concat());
    file[table_start - 4..table_start].copy_from_slice(&checksum.to_le_bytes());
    Some(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut file = bytes.to_vec();
    read(&file);
    seal(&mut file);
    if let Some(table) = read(&file) {
        file.truncate(table.packed_len() as usize);
        file.extend(table.encode());
        assert_eq!(file.len(), bytes.len());
        assert_eq!(read(&file), Some(table));
    }
});
