//! A network that fails on request.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;

use crate::{lock, must};

/// Passes TCP connections on to another port of 127.0.0.1, until it is dropped.
pub struct Relay {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The client's side of each connection, by its number, while it is open.
    clients: Vec<Option<TcpStream>>,
    /// Connections with a lower number pass nothing on.
    stalled_below: usize,
    /// The count of bytes at which all connections stall.
    stall_at: Option<u64>,
    refusing: bool,
    dropped: bool,
    bytes: u64,
}

impl Relay {
    /// Starts to relay to `target`.
    #[track_caller]
    pub fn to(target: u16) -> Self {
        let listener = must(TcpListener::bind("127.0.0.1:0"));
        let relay = Self { port: must(listener.local_addr()).port(), shared: Arc::default() };
        let shared = relay.shared.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                if lock(&shared.state).dropped {
                    break;
                }
                // If the target is away, the client sees its connection close.
                let _ = connect(&shared, client, target);
            }
        });
        relay
    }

    /// The port that it listens on.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Holds back all data, of open and of new connections, and closes nothing.
    pub fn stall(&self) {
        self.change(|state| state.stalled_below = usize::MAX);
    }

    /// Stalls once this many more bytes have passed, and so in the middle of whatever moves them.
    pub fn stall_after(&self, bytes: u64) {
        self.change(|state| state.stall_at = Some(state.bytes + bytes));
    }

    /// Whether it holds back all data.
    pub fn is_stalled(&self) -> bool {
        lock(&self.shared.state).stalled_below == usize::MAX
    }

    /// Holds back the data of the open connections alone, as a firewall that forgot them does.
    pub fn stall_open(&self) {
        self.change(|state| state.stalled_below = state.clients.len());
    }

    /// Closes the open connections, and each new one at once.
    pub fn cut(&self) {
        self.change(|state| {
            state.refusing = true;
            for client in state.clients.iter_mut().filter_map(Option::take) {
                let _ = client.shutdown(Shutdown::Both);
            }
        });
    }

    /// Works again, and delivers what it has held back.
    pub fn restore(&self) {
        self.change(|state| (state.refusing, state.stalled_below) = (false, 0));
    }

    /// How many bytes it has passed on, in both directions.
    pub fn bytes(&self) -> u64 {
        lock(&self.shared.state).bytes
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.shared.state));
        self.shared.changed.notify_all();
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.cut();
        self.change(|state| state.dropped = true);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn connect(shared: &Arc<Shared>, client: TcpStream, target: u16) -> io::Result<()> {
    let mut state = lock(&shared.state);
    if state.refusing {
        return Ok(());
    }
    let server = TcpStream::connect(("127.0.0.1", target))?;
    let number = state.clients.len();
    state.clients.push(Some(client.try_clone()?));
    for (from, to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
        to.set_nodelay(true)?;
        let shared = shared.clone();
        thread::spawn(move || pump(&shared, number, from, to));
    }
    Ok(())
}

fn pump(shared: &Shared, number: usize, mut from: TcpStream, mut to: TcpStream) {
    let mut buffer = [0; 16 * 1024];
    loop {
        let length = from.read(&mut buffer).unwrap_or(0);
        let is_held = |s: &mut State| number < s.stalled_below && s.clients[number].is_some();
        let waited = shared.changed.wait_while(lock(&shared.state), is_held);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        if length == 0 || state.clients[number].is_none() {
            break;
        }
        state.bytes += length as u64;
        if state.stall_at.is_some_and(|limit| state.bytes >= limit) {
            (state.stall_at, state.stalled_below) = (None, usize::MAX);
        }
        drop(state);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
    lock(&shared.state).clients[number] = None;
}
