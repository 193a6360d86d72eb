//! However a stream is cut into reads, the splitter gives what splitting the whole of it would.

#![no_main]

use alwith_fuzz::framing::lines::{LongLine, Splitter, lines, text};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [limit, mode, first, second, stream @ ..] = input else { return };
    let (limit, long_line) = (usize::from(*limit), if mode & 1 == 0 { LongLine::Cut } else { LongLine::Fail });

    let mut splitter = Splitter::new(limit, long_line);
    let mut given = Vec::new();
    let mut rest = stream;
    for (turn, size) in [first, second].into_iter().cycle().enumerate() {
        let read;
        (read, rest) = rest.split_at(rest.len().min(usize::from(*size) + 1));
        splitter.feed(read);
        if mode & (2 << (turn % 7)) != 0
            && let Some(run) = splitter.take()
        {
            assert_eq!(run.last(), Some(&b'\n'), "a run is whole lines");
            given.extend(run);
        }
        if rest.is_empty() {
            break;
        }
    }
    splitter.finish();
    given.extend(splitter.take().unwrap_or_default());
    assert_eq!((given.clone(), splitter.failed()), split_at_once(stream, limit, long_line));

    let given = text(given);
    assert!(lines(&given).eq(given.lines()));
});

fn split_at_once(stream: &[u8], limit: usize, long_line: LongLine) -> (Vec<u8>, bool) {
    let mut expected = Vec::new();
    for line in stream.split_inclusive(|byte| *byte == b'\n') {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        if line.len() > limit && long_line == LongLine::Fail {
            return (expected, true);
        }
        expected.extend(line.iter().take(limit).chain(b"\n"));
    }
    (expected, false)
}
