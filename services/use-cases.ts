import { guard } from './access/guard.ts'
import * as sessions from './access/sessions.ts'
import * as tokens from './access/tokens.ts'
import * as audit from './audit.ts'
import * as driftActions from './drift/commands.ts'
import * as drift from './drift/queries.ts'
import { readMetrics } from './metrics.ts'
import * as providers from './provider-schemas.ts'
import { choicesFor } from './requests/choices.ts'
import * as decide from './requests/decide.ts'
import { submit } from './requests/intake.ts'
import * as requests from './requests/list.ts'
import * as progress from './requests/progress.ts'
import { retry } from './retry.ts'
import * as rolloutDecisions from './rollouts/decide.ts'
import * as rollouts from './rollouts/queries.ts'
import { submit as startRollout } from './rollouts/submit.ts'
import { checkValues } from './stacks/check-values.ts'
import { stackChoices } from './stacks/choices.ts'
import * as documents from './stacks/document.ts'
import * as freezes from './stacks/freezes.ts'
import { overviewFor } from './stacks/overview.ts'
import * as destroying from './stacks/preview-destroy.ts'
import * as stacks from './stacks/queries.ts'
import { offeredTemplate, offeredTemplates } from './stacks/templates.ts'
import * as types from './stacks/types.ts'

// The way in for every entry. Each use case checks further, for the very stack or request that it is about.

const READ_STACK = { permission: 'read', about: 'stack' } as const
const CHANGE_STACK = { permission: 'apply', about: 'stack' } as const
const DECIDE = { permission: 'approve', about: 'request' } as const
/** A token can be made with any role, so this permission cannot be had for some stacks only. */
const ADMINISTER = { permission: 'tokens', about: 'installation' } as const

export const submitRequest = guard('submitRequest', submit)
export const listRequests = guard('listRequests', requests.listRequests)
export const getRequest = guard('getRequest', progress.getRequest, { about: 'request' })
export const followRequest = guard('followRequest', progress.followRequest, { about: 'request' })
export const getChoices = guard('getChoices', choicesFor, { about: 'request' })
export const approveRequest = guard('approveRequest', decide.approve, DECIDE)
export const rejectRequest = guard('rejectRequest', decide.reject, DECIDE)
export const promoteCanaries = guard('promoteCanaries', decide.promote, { about: 'request' })
export const cancelRequest = guard('cancelRequest', decide.cancel, { about: 'request' })
export const redeliver = guard('redeliverCallback', decide.redeliver, { about: 'request' })
export const retryRequest = guard('retryRequest', retry, { about: 'request' })

export const submitRollout = guard('submitRollout', startRollout, { permission: 'set' })
export const listRollouts = guard('listRollouts', rollouts.listRollouts)
export const getRollout = guard('getRollout', rollouts.getRollout, { about: 'request' })
export const approveRollout = guard('approveRollout', rolloutDecisions.approve, DECIDE)
export const rejectRollout = guard('rejectRollout', rolloutDecisions.reject, DECIDE)
export const cancelRollout = guard('cancelRollout', rolloutDecisions.cancel, { about: 'request' })
export const redeliverRollout = guard('redeliverRolloutCallback', rolloutDecisions.redeliver, { about: 'request' })

export const listStacks = guard('listStacks', stacks.listStacks, { permission: 'read' })
export const getStack = guard('getStack', stacks.getStack, READ_STACK)
export const getStackChoices = guard('getStackChoices', stackChoices, READ_STACK)
export const getOutputs = guard('getOutputs', stacks.getOutputs, READ_STACK)
export const getDocument = guard('getDocument', documents.getDocument, READ_STACK)
export const listRevisions = guard('listRevisions', stacks.listRevisions, READ_STACK)
export const compareRevisions = guard('compareRevisions', stacks.compareRevisions, READ_STACK)
export const previewDestroy = guard('previewDestroy', destroying.previewDestroy, READ_STACK)
export const findTypes = guard('findTypes', types.findTypes)
export const listProviders = guard('listProviders', providers.listProviders)
export const listTemplates = guard('listTemplates', offeredTemplates)
export const getTemplate = guard('getTemplate', offeredTemplate)
export const checkTemplateValues = guard('checkTemplateValues', checkValues)

export const listDrift = guard('listDrift', drift.listDrift, { permission: 'read' })
export const getDrift = guard('getDrift', drift.getDrift, READ_STACK)
export const listDriftHistory = guard('listDriftHistory', drift.listDriftHistory, READ_STACK)
export const getDriftPatch = guard('getDriftPatch', drift.getDriftPatch, READ_STACK)
export const repairStack = guard('repairStack', driftActions.submitRepair, CHANGE_STACK)
export const snoozeStack = guard('snoozeStack', driftActions.snooze, CHANGE_STACK)

export const listFreezes = guard('listFreezes', freezes.visibleFreezes, { permission: 'read' })
export const setFreeze = guard('freeze', freezes.setFreeze, { permission: 'freeze' })
export const liftFreeze = guard('liftFreeze', freezes.liftFreeze, { permission: 'freeze' })

export const whoAmI = guard('whoAmI', tokens.whoAmI)
export const listRoles = guard('listRoles', tokens.listRoles, ADMINISTER)
export const listTokens = guard('listTokens', tokens.listTokens, ADMINISTER)
export const createToken = guard('createToken', tokens.createToken, ADMINISTER)
export const revokeTokens = guard('revokeTokens', tokens.revokeTokens, ADMINISTER)
export const listSessions = guard('listSessions', sessions.listSessions, ADMINISTER)
export const endSessions = guard('endSessions', sessions.endSessions, ADMINISTER)

export const getOverview = guard('getOverview', overviewFor)
export const getMetrics = guard('getMetrics', readMetrics)
export const listAudit = guard('listAudit', audit.listAudit, { permission: 'audit' })
export const listHookDeliveries = guard('listHookDeliveries', audit.listHookDeliveries, { permission: 'audit' })
