//! Errors on their way to JavaScript.

/// What an export returns. The status becomes the error's `code`.
pub type Result<T> = napi::Result<T, &'static str>;

pub type Failure = napi::Error<&'static str>;

pub fn invalid(message: impl ToString) -> Failure {
    Failure::new("InvalidData", message)
}

pub fn internal(message: impl ToString) -> Failure {
    Failure::new("Internal", message)
}

/// The outcome of a raw call into Node.
pub fn check(status: napi::sys::napi_status) -> Result<()> {
    match napi::Status::from(status) {
        napi::Status::Ok => Ok(()),
        refusal => Err(internal(format_args!("Node refused a call: {refusal}"))),
    }
}

/// Gives a result of the core the code that JavaScript will see.
pub trait Coded<T> {
    fn coded(self) -> Result<T>;
}

impl<T> Coded<T> for ticktable::Result<T> {
    fn coded(self) -> Result<T> {
        self.map_err(|error| Failure::new(error.code(), error))
    }
}

/// The core's error for refused data, for code that runs inside a transaction.
pub fn refused(message: impl ToString) -> ticktable::Error {
    ticktable::Error::InvalidData(message.to_string())
}
