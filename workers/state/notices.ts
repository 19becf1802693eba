// Before a state is replaced, a file is left in the backend, named for the stack and the version that is to go.
// These notices tell a worker which states have changed of late, without a look at all of them.
import { newId } from '../../store/redis/database.ts'

/** A notice is dropped only once another is this much younger, so no two clocks have to agree. */
export const NOTICES_KEPT_MS = 60_000

export function newNotice(stack: string, version: string): string {
  return [stack, plain(version), newId('pub')].join('@')
}

export function stackOfNotice(notice: string): string {
  return notice.split('@')[0] ?? ''
}

/** Whether what it announces has happened, or can no longer happen, given the version that the state has now. */
export function isOver(notice: string, version = ''): boolean {
  return notice.split('@')[1] !== plain(version)
}

export function noticesAmong(fileNames: string[]): string[] {
  return fileNames.filter((name) => /^[^./@][^/@]*@\w*@\w+$/.test(name))
}

export function outdatedNotices(all: { name: string; modified?: Date }[]): string[] {
  const newest = all.reduce((most, { modified }) => Math.max(most, Number(modified ?? 0)), 0)
  return all.flatMap(({ name, modified }) => (Number(modified) < newest - NOTICES_KEPT_MS ? name : []))
}

/** A store may spell an ETag with quotes in one answer and without them in another. */
function plain(version: string): string {
  return version.replace(/\W/g, '').toLowerCase()
}
