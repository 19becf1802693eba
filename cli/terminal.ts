import { styleText } from 'node:util'
import { describeProblem } from '../core/input/problems.ts'
import { type Paint, printable, type Tone } from '../core/render/text.ts'
import { messageOf, StackhandError } from '../core/util/errors.ts'

export const EXIT = { ok: 0, failed: 1, differs: 2, awaitsApproval: 3 } as const

const STYLES = {
  added: 'green',
  removed: 'red',
  changed: 'yellow',
  quiet: 'dim',
  strong: 'bold',
} as const satisfies Record<Tone, string>

/** Colours only for a terminal, and heeds `NO_COLOR` and `FORCE_COLOR`. */
export const paint: Paint = (tone, text) => styleText(STYLES[tone], text, { stream: process.stdout })

export function print(...lines: string[]): void {
  if (lines.length > 0) process.stdout.write(`${lines.join('\n')}\n`)
}

/** On standard error, which `--json` leaves free. The line may hold anyone's text. */
export function printAside(line: string): void {
  console.error(printable(line))
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2))
}

export function printTable(rows: string[][]): void {
  const cells = rows.map((row) => row.map(printable))
  const widths = (cells[0] ?? []).map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)))
  const lines = cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  )
  print(...lines.map((line, index) => (index === 0 ? paint('quiet', line) : line)))
}

export type Cell = string | number | null | undefined

/** Prints the items as JSON, or as a table with a row for each. */
export function printList<Item>(items: Item[], json: unknown, headings: string[], rowOf: (item: Item) => Cell[]): void {
  if (json) printJson(items)
  else printTable([headings, ...items.map((item) => rowOf(item).map((cell) => String(cell ?? '')))])
}

export function printError(error: unknown): void {
  const label = styleText('red', 'error:', { stream: process.stderr })
  for (const line of describeError(error)) console.error(`${label} ${printable(line)}`)
}

/** A line for each problem. */
export function describeError(error: unknown): string[] {
  const problems = error instanceof StackhandError ? (error.problems ?? []) : []
  const file = error instanceof FileError ? `${error.file}: ` : ''
  return (problems.length > 0 ? problems.map(describeProblem) : [messageOf(error)]).map((line) => file + line)
}

/** An error about the content of one file. */
export class FileError extends StackhandError {
  readonly file: string

  constructor(file: string, { code, message, problems }: Pick<StackhandError, 'code' | 'message' | 'problems'>) {
    super(code, message, { problems })
    this.file = file
  }
}

export function inFile<Result>(file: string, action: () => Result): Result {
  try {
    return action()
  } catch (error) {
    throw error instanceof StackhandError ? new FileError(file, error) : error
  }
}
