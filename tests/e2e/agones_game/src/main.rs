//! A game that knows only Agones. A player sends one command a line on port 7777, and gets one line back.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agones::{GameServer, Sdk};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Clone)]
struct Game {
    sdk: Sdk,
    born_as: String,
    states: Arc<Mutex<Vec<String>>>,
    hung: Arc<AtomicBool>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome<()> {
    // One attempt, as many engines make: the SDK's own retries would hide a sidecar that is late.
    TcpStream::connect(format!("localhost:{}", std::env::var("AGONES_SDK_GRPC_PORT")?)).await?;
    let mut sdk = Sdk::new(None, None).await?;
    let born_as = describe(sdk.get_gameserver().await?);
    let game = Game { sdk, born_as, states: Arc::default(), hung: Arc::default() };
    tokio::spawn(game.clone().send_health());
    tokio::spawn(game.clone().watch());
    let listener = TcpListener::bind("0.0.0.0:7777").await?;
    loop {
        tokio::spawn(game.clone().serve(listener.accept().await?.0));
    }
}

impl Game {
    async fn send_health(self) -> Outcome<()> {
        let health = self.sdk.health_check();
        while !self.hung.load(Ordering::Relaxed) {
            health.send(()).await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    async fn watch(mut self) -> Outcome<()> {
        let mut updates = self.sdk.watch_gameserver().await?;
        while let Some(server) = updates.message().await? {
            let state = server.status.unwrap_or_default().state;
            if state == "Shutdown" {
                std::process::exit(0);
            }
            let mut states = self.states.lock().unwrap();
            states.push(state);
            states.dedup();
        }
        Ok(())
    }

    async fn serve(mut self, mut player: TcpStream) -> Outcome<()> {
        let (reader, mut writer) = player.split();
        let mut lines = BufReader::new(reader).lines();
        while let Some(line) = lines.next_line().await? {
            let answer = self.obey(&line).await.unwrap_or_else(|error| format!("error: {error:?}"));
            writer.write_all(format!("{answer}\n").as_bytes()).await?;
        }
        Ok(())
    }

    async fn obey(&mut self, line: &str) -> Outcome<String> {
        let mut beta = self.sdk.beta().clone();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["born"] => return Ok(self.born_as.clone()),
            ["states"] => return Ok(self.states.lock().unwrap().join(" ")),
            ["rooms"] => return Ok(beta.get_counter_count("rooms").await?.to_string()),
            ["players"] => return Ok(beta.get_list_values("players").await?.join(" ")),
            ["annotation", key] => {
                let about = self.sdk.get_gameserver().await?.object_meta.unwrap_or_default();
                return Ok(about.annotations.get(key).cloned().unwrap_or_default());
            }
            ["ready"] => self.sdk.ready().await?,
            ["allocate"] => self.sdk.allocate().await?,
            ["reserve", seconds] => self.sdk.reserve(Duration::from_secs(seconds.parse()?)).await?,
            ["shutdown"] => self.sdk.shutdown().await?,
            ["label", key, value] => self.sdk.set_label(key, value).await?,
            ["annotate", key, value] => self.sdk.set_annotation(key, value).await?,
            ["open"] => beta.increment_counter("rooms", 1).await?,
            ["seats", seats] => beta.set_list_capacity("players", seats.parse()?).await?,
            ["join", player] => beta.append_list_value("players", player).await?,
            ["leave", player] => beta.delete_list_value("players", player).await?,
            ["hang"] => self.hung.store(true, Ordering::Relaxed),
            ["crash"] => std::process::exit(1),
            _ => return Err("unknown command".into()),
        }
        Ok("ok".into())
    }
}

fn describe(server: GameServer) -> String {
    let status = server.status.unwrap_or_default();
    let ports: Vec<_> = status.ports.iter().map(|port| format!("{}={}", port.name, port.port)).collect();
    format!("{} {} {}", status.state, status.address, ports.join(","))
}
