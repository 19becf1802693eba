import type { Access } from '../../core/access/access.ts'
import type { Permission } from '../../core/model/roles.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { auditingDenial, type Caller } from './caller.ts'

interface Rule {
  /** What the caller must hold on some stack at least. Without it, any role will do. */
  permission?: Permission
  /** What the first argument names. For the `installation`, a permission on some stacks only is not enough. */
  about?: 'stack' | 'request' | 'installation'
}

export interface UseCase<Args extends unknown[], Result = unknown> extends Rule {
  (caller: Caller, ...args: Args): Promise<Result>
  operation: string
  /** Refuses, before their input is read, someone whom the use case would refuse whatever they sent. */
  admit(caller: Caller, subject?: string): Promise<void>
}

const EVERYWHERE = { stack: '*', target: '*', owner: '' }

/** Makes a use case: it checks the rule before it runs, and audits each refusal. */
export function guard<Args extends unknown[], Result>(
  operation: string,
  run: (caller: Caller, ...args: Args) => Result | Promise<Result>,
  { permission, about }: Rule = {},
): UseCase<Args, Result> {
  const guarded = <Value>(caller: Caller, subject: unknown, work: () => Value | Promise<Value>): Promise<Value> =>
    auditingDenial(caller, { operation, ...(about && { [about]: subject }) }, async () => {
      if (permission) caller.access.require(permission, about === 'installation' ? EVERYWHERE : undefined)
      else requireRole(caller.access)
      return work()
    })
  const useCase = (caller: Caller, ...args: Args) => guarded(caller, args[0], () => run(caller, ...args))
  const admit = (caller: Caller, subject?: string) => guarded(caller, subject, () => {})
  return Object.assign(useCase, { operation, permission, admit })
}

export function requireRole(access: Access): void {
  if (access.grants().length > 0) return
  throw new StackhandError('forbidden', `"${access.name}" has no role that grants anything`)
}
