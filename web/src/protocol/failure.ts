import type { ErrorCode } from "./types";

/** The broker's refusal of a call or a topic, or `offline` where it could not be asked or did not answer. */
export class Failure extends Error {
  readonly code: ErrorCode | "offline";
  /** The broker says that the cause may pass by itself. */
  readonly retryable: boolean;

  constructor(code: Failure["code"], message: string, retryable = false) {
    super(message);
    this.code = code;
    this.retryable = retryable;
  }
}

export function hasCode(error: unknown, code: Failure["code"]): boolean {
  return error instanceof Failure && error.code === code;
}
