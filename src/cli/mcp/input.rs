//! The server's input. A message that cannot be parsed gets no answer, and the agent would wait.

use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};

const BUFFER_BYTES: usize = 64 << 10;
/// A longer line is passed on in pieces, for the transport to refuse.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Returns stdin with each message repaired as a hook's event is, such as one with half an emoji.
pub fn repaired_stdin() -> DuplexStream {
    let (reader, writer) = io::duplex(BUFFER_BYTES);
    tokio::spawn(copy_repaired(writer));
    reader
}

async fn copy_repaired(mut writer: DuplexStream) -> io::Result<()> {
    let mut stdin = BufReader::new(io::stdin());
    loop {
        let mut line = Vec::new();
        let mut limited = (&mut stdin).take(MAX_LINE_BYTES);
        if limited.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }

        if let Ok(message) = oncue_agents::parse_json(&line) {
            line = format!("{message}\n").into_bytes();
        }
        writer.write_all(&line).await?;
    }
}
