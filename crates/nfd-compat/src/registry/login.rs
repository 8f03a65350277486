//! Answers a registry's demand for a login.

use reqwest::{Response, Url, header};
use serde::Deserialize;

use super::{
    Error, Login, content, credentials,
    session::{Action, Authorization, Session},
};

const WHAT: &str = "the login";

#[derive(Deserialize)]
struct TokenReply {
    token: Option<String>,
    access_token: Option<String>,
}

/// A service that trades a login for a bearer token. It may be on another host than the registry.
struct TokenService {
    realm: String,
    service: Option<String>,
}

impl TokenService {
    fn named_in(response: &Response) -> Option<Self> {
        let headers = response
            .headers()
            .get_all(header::WWW_AUTHENTICATE)
            .iter()
            .filter_map(|value| value.to_str().ok());
        let mut challenges = headers.flat_map(http_auth::ChallengeParser::new).flatten();
        let bearer =
            challenges.find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        let parameter = |wanted| {
            let found = bearer.params.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.to_unescaped())
        };
        Some(Self { realm: parameter("realm")?, service: parameter("service") })
    }
}

impl Session {
    pub(super) async fn log_in(&mut self, challenge: &Response) -> Result<(), Error> {
        if let Login::Docker = self.login {
            // A public image needs no login, so having none is an error only once access is refused.
            self.login = credentials::from_docker(self.registry()).await.unwrap_or_else(|why| {
                self.why_no_login = Some(why);
                Login::Anonymous
            });
        }
        let direct = match self.login.clone() {
            Login::Password(user, password) => Authorization::Basic(user, password),
            Login::Token(token) => Authorization::Bearer(token),
            _ => Authorization::Anonymous,
        };
        self.authorization = match (TokenService::named_in(challenge), direct) {
            (None, direct) | (_, direct @ Authorization::Bearer(_)) => direct,
            (Some(service), direct) => Authorization::Bearer(self.token(service, &direct).await?),
        };
        match &self.authorization {
            Authorization::Bearer(token) if !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(self.refusal())
            }
            _ => Ok(()),
        }
    }

    async fn token(
        &self,
        TokenService { realm, service }: TokenService,
        direct: &Authorization,
    ) -> Result<String, Error> {
        let realm = Url::parse(&realm).map_err(|error| Error::bad_answer(WHAT, error))?;
        self.refuse_downgrade(&realm)?;
        let mut url = realm.clone();
        let scope = format!("repository:{}:{}", self.reference.repository(), self.actions);
        url.query_pairs_mut()
            .append_pair("scope", &scope)
            .extend_pairs(service.map(|service| ("service", service)));
        let response = if let Login::IdentityToken(token) = &self.login {
            url.query_pairs_mut().extend_pairs([
                ("grant_type", "refresh_token"),
                ("client_id", "nfd"),
                ("refresh_token", token),
            ]);
            let form = self
                .http
                .post(realm)
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
            self.send(form.body(url.query().unwrap_or_default().to_owned())).await?
        } else {
            self.follow(Action::Get, url, &realm, direct).await?
        };
        // The body is never quoted, since it may repeat the credentials or hold a token.
        match response.status().as_u16() {
            200 => {}
            400 | 401 | 403 => return Err(self.refusal()),
            _ => return Err(Error::bad_answer(WHAT, response.status())),
        }
        let reply = serde_json::from_slice(
            &content::read(response, WHAT, content::MAX_MANIFEST_BYTES).await?,
        )
        .ok();
        let token = reply.and_then(|reply: TokenReply| {
            reply.access_token.filter(|token| !token.is_empty()).or(reply.token)
        });
        token.ok_or_else(|| Error::bad_answer(WHAT, "it holds no token"))
    }
}
