import { type ErrorCode, type Problem, StackhandError } from '../util/errors.ts'
import { formatPath, type Path } from '../util/paths.ts'

export type LineFinder = (path: Path) => number | undefined

const MAX_LISTED = 100

/** Collects everything that is wrong with a document, so that one answer can list it all. */
export class Problems {
  private readonly found: { path: Path; message: string; line?: number }[] = []
  private readonly lineOf: LineFinder
  count = 0

  constructor(lineOf: LineFinder = () => undefined) {
    this.lineOf = lineOf
  }

  /** `message` may be a function when it is costly to make, as a suggestion is. */
  add(path: Path, message: string | (() => string), line?: number): void {
    if (this.count++ >= MAX_LISTED) return
    this.found.push({ path, message: typeof message === 'string' ? message : message(), line })
  }

  /** Adds to the message of each problem that was found after the first `count`. */
  annotate(count: number, remark: string): void {
    for (const problem of this.found.slice(count)) problem.message += ` (${remark})`
  }

  throwIfAny(code: ErrorCode = 'invalid_document'): void {
    if (this.count > 0) throw this.toError(code)
  }

  toError(code: ErrorCode = 'invalid_document'): StackhandError {
    const problems = this.found
      .map(({ path, message, line }) => ({ path: formatPath(path), message, line: line ?? this.lineOf(path) }))
      .sort((a, b) => (a.line ?? 0) - (b.line ?? 0))
    const more = this.count > 1 ? ` (and ${this.count - 1} more)` : ''
    return new StackhandError(code, `${problems.slice(0, 1).map(describeProblem)}${more}`, { problems })
  }
}

export function describeProblem({ path, message, line }: Problem): string {
  return [line && `line ${line}`, path, message].filter(Boolean).join(': ')
}
