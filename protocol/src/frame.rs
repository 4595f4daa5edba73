//! Lines on the wire: reading a request, and writing everything else.

use serde::Serialize;
use serde_json::Value;

use crate::{
    ErrorCode, InstanceId, Op, Request, Topic, WireError, limits, schema,
    table::{self, Row},
};

/// A request that names a known op. Its arguments are checked only once the caller may use the op.
#[derive(Clone, Debug)]
pub struct Inbound {
    pub request_id: String,
    pub row: &'static Row,
    pub frame: Value,
}

/// A line that never became an [`Inbound`].
#[derive(Debug)]
pub struct Refusal {
    pub request_id: Option<String>,
    pub error: WireError,
}

impl Inbound {
    /// Makes the first two checks: `bad_request`, then `unknown_op`.
    pub fn parse(line: &[u8]) -> Result<Self, Refusal> {
        let frame = serde_json::from_slice(line).map_err(|error| Refusal {
            request_id: None,
            error: ErrorCode::BadRequest.because(format!("the frame is not JSON: {error}")),
        })?;
        Self::from_value(frame)
    }

    /// As [`Inbound::parse`], for a frame that is already JSON.
    pub fn from_value(mut frame: Value) -> Result<Self, Refusal> {
        let request_id = frame["request_id"].as_str().filter(|id| !id.is_empty()).map(str::to_owned);
        let refuse =
            |code: ErrorCode, msg: &str| Refusal { request_id: request_id.clone(), error: code.because(msg) };
        if !normalise(&mut frame, limits::JSON_DEPTH) {
            let msg = format!("the frame nests deeper than {} levels", limits::JSON_DEPTH);
            return Err(refuse(ErrorCode::BadRequest, &msg));
        }
        let Some(op) = frame["op"].as_str() else {
            return Err(refuse(ErrorCode::BadRequest, "the frame must be an object with a string `op`"));
        };
        let Some(id) = &request_id else {
            return Err(refuse(ErrorCode::BadRequest, "`request_id` must be a string that is not empty"));
        };
        let Some(row) = table::op(op) else {
            return Err(refuse(ErrorCode::UnknownOp, &format!("`op` names no operation: {op:.64}")));
        };
        Ok(Self { request_id: id.clone(), row, frame })
    }

    /// A string field of the frame, before validation.
    pub fn text(&self, field: &str) -> Option<&str> {
        self.frame[field].as_str()
    }

    /// Checks the arguments against the op's schema.
    pub fn validate(&self) -> Result<(), WireError> {
        schema::validate(&format!("request.{}", self.row.name), &self.frame)
            .map_err(|problem| ErrorCode::InvalidArgs.because(problem))
    }

    /// Gives validated arguments their types.
    pub fn into_request(self) -> Result<Request, WireError> {
        Request::decode(self.row.name, self.frame)
            .map_err(|error| ErrorCode::InvalidArgs.because(error.to_string()))
    }
}

/// Turns `1e3` and `2.0`, which JSON Schema counts as integers, into ones that serde does too.
/// False if the value nests deeper than `depth`.
fn normalise(value: &mut Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter_mut().all(|item| normalise(item, depth - 1)),
        Value::Object(fields) => depth > 0 && fields.values_mut().all(|field| normalise(field, depth - 1)),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && *float >= 0.0) {
                *number = (whole as u64).into();
            }
            true
        }
        _ => true,
    }
}

/// A request line.
pub fn request<A: Op>(request_id: &str, args: &A) -> Vec<u8> {
    #[derive(Serialize)]
    struct Frame<'a, A> {
        op: &'a str,
        request_id: &'a str,
        #[serde(flatten)]
        args: &'a A,
    }
    line(&Frame { op: A::NAME, request_id, args })
}

/// A successful reply. `result` must serialise as an object.
pub fn reply(request_id: &str, result: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Frame<'a, R> {
        ok: bool,
        request_id: &'a str,
        #[serde(flatten)]
        result: &'a R,
    }
    line(&Frame { ok: true, request_id, result })
}

/// An error reply.
pub fn failure(request_id: Option<&str>, error: &WireError) -> Vec<u8> {
    #[derive(Serialize)]
    struct Frame<'a> {
        ok: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        request_id: Option<&'a str>,
        error: &'a WireError,
    }
    line(&Frame { ok: false, request_id, error })
}

/// A topic frame.
pub fn topic(topic: &Topic, snapshot: bool, instance: &InstanceId, data: &impl Serialize) -> Vec<u8> {
    #[derive(Serialize)]
    struct Frame<'a, D> {
        ev: &'a str,
        topic: String,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        snapshot: bool,
        instance: &'a InstanceId,
        data: &'a D,
    }
    line(&Frame { ev: "topic", topic: topic.to_string(), snapshot, instance, data })
}

/// The frame that precedes an orderly stop.
pub fn restarting(instance: &InstanceId) -> Vec<u8> {
    line(&serde_json::json!({"ev": "restarting", "instance": instance}))
}

fn line(frame: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(frame).expect("frames are objects with string keys");
    line.push(b'\n');
    line
}
