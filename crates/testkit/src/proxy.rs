//! A TCP proxy on loopback that breaks connections in the ways that networks do.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Stands between clients and a runtime. A fault applies to the connections that are open at that moment.
pub struct Proxy {
    port: u16,
    links: Arc<Mutex<Vec<Arc<Link>>>>,
    closed: Arc<AtomicBool>,
    partitioned: Arc<AtomicBool>,
}

struct Link {
    /// The client's socket, then the runtime's.
    ends: [TcpStream; 2],
    /// Whether what comes from that end is held back.
    held: [AtomicBool; 2],
    /// Bytes a second in each direction; 0 for no limit.
    rate: AtomicUsize,
}

impl Proxy {
    /// Forwards to a port on loopback. While nothing listens there, connections are closed at once.
    pub fn new(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            links: Arc::default(),
            closed: Arc::default(),
            partitioned: Arc::default(),
        };
        let (links, closed, partitioned) = (proxy.links.clone(), proxy.closed.clone(), proxy.partitioned.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !closed.load(SeqCst)) {
                if partitioned.load(SeqCst) {
                    continue;
                }
                let Ok(runtime) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let link = Arc::new(Link { ends: [client, runtime], held: Default::default(), rate: 0.into() });
                links.lock().unwrap().push(link.clone());
                for from in [0, 1] {
                    let link = link.clone();
                    thread::spawn(move || link.forward(from));
                }
            }
        });
        proxy
    }

    /// The port for clients.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The address for clients.
    pub fn url(&self) -> String {
        format!("ws://127.0.0.1:{}", self.port)
    }

    /// Closes both ends, and loses whatever was held back.
    pub fn cut(&self) {
        for link in self.links.lock().unwrap().drain(..) {
            link.close();
            link.held.iter().for_each(|held| held.store(false, SeqCst));
        }
    }

    /// Holds back what clients send, and their closing too.
    pub fn hold_requests(&self) {
        self.hold(0, true);
    }

    /// Holds back what the runtime sends, and its closing too.
    pub fn hold_replies(&self) {
        self.hold(1, true);
    }

    /// Goes silent both ways, without closing.
    pub fn stall(&self) {
        self.hold_requests();
        self.hold_replies();
    }

    /// Stalls, and turns new connections away too.
    pub fn partition(&self) {
        self.partitioned.store(true, SeqCst);
        self.stall();
    }

    /// Ends a partition.
    pub fn heal(&self) {
        self.partitioned.store(false, SeqCst);
        self.release();
    }

    /// Lets through what was held back.
    pub fn release(&self) {
        self.hold(0, false);
        self.hold(1, false);
    }

    /// Lets only so many bytes a second through, each way.
    pub fn throttle(&self, rate: usize) {
        for link in self.links.lock().unwrap().iter() {
            link.rate.store(rate, SeqCst);
        }
    }

    fn hold(&self, from: usize, held: bool) {
        self.links.lock().unwrap().iter().for_each(|link| link.held[from].store(held, SeqCst));
    }
}

impl Link {
    fn forward(&self, from: usize) {
        let (mut source, mut sink) = (&self.ends[from], &self.ends[1 - from]);
        let _ = sink.set_nodelay(true);
        let mut buffer = vec![0; 64 * 1024];
        loop {
            let length = source.read(&mut buffer).unwrap_or(0);
            while self.held[from].load(SeqCst) {
                thread::sleep(Duration::from_millis(5));
            }
            if let rate @ 1.. = self.rate.load(SeqCst) {
                thread::sleep(Duration::from_secs_f64(length as f64 / rate as f64));
            }
            if length == 0 || sink.write_all(&buffer[..length]).is_err() {
                return self.close();
            }
        }
    }

    fn close(&self) {
        for end in &self.ends {
            let _ = end.shutdown(Shutdown::Both);
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.closed.store(true, SeqCst);
        self.cut();
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}
