import type { ErrorCode } from "./types";

/** The broker's refusal of a call or a topic, or `offline` where it could not be asked or did not answer. */
export class Failure extends Error {
  readonly code: ErrorCode | "offline";

  constructor(code: Failure["code"], message: string) {
    super(message);
    this.code = code;
  }
}

export function hasCode(error: unknown, code: Failure["code"]): boolean {
  return error instanceof Failure && error.code === code;
}
