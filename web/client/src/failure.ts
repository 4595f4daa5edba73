import type { ErrorCode, WireError } from "./types.js";

/** The broker's refusal of a call or a topic, or `offline` where it could not be asked or did not answer. */
export class Failure extends Error {
  override readonly name = "Failure";
  readonly code: ErrorCode | "offline";
  /** The broker says that the cause may pass by itself. */
  readonly retryable: boolean;

  constructor(code: Failure["code"], message: string, retryable = false) {
    super(message);
    this.code = code;
    this.retryable = retryable;
  }
}

/** Whether something that was thrown is a `Failure` with this code. */
export function hasCode(error: unknown, code: Failure["code"]): boolean {
  return error instanceof Failure && error.code === code;
}

export function failureOf(error: WireError): Failure {
  return new Failure(error.code, error.msg, error.retryable);
}

const PASSING: Failure["code"][] = [
  "offline",
  "instance_unreachable",
  "internal_error",
  "not_found",
  "session_not_found",
];

/** For what has worked before. A broker that has just restarted may not have met the rest of its mesh yet. */
export function mayPass(failure: Failure): boolean {
  return failure.retryable || PASSING.includes(failure.code);
}
