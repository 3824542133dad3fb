'use strict'

// Reports the time that an agent waits in the caller's `canUseTool`, which no message shows.

const { randomUUID } = require('node:crypto')
const { setImmediate: nextTurn } = require('node:timers/promises')

/**
 * @param {{ note(type: string, data: object): void }} run
 * @param {(toolName: string, input: unknown, context: any) => any} canUseTool
 * @returns {typeof canUseTool}
 */
function watchPermissions(run, canUseTool) {
  return async (toolName, input, context) => {
    // The SDK calls this ahead of messages that it has queued, and the tool call itself may be among them.
    await nextTurn()
    const { requestId = randomUUID(), toolUseID: toolUseId, agentID: agentId, signal } = context ?? {}
    run.note('claude.permission_requested', { requestId, toolUseId, toolName, input, agentId })

    let isWaiting = true
    const answered = (/** @type {boolean} */ denied) => {
      if (isWaiting) run.note('claude.permission_answered', { requestId, denied })
      isWaiting = false
      signal?.removeEventListener('abort', refused)
    }
    const refused = () => answered(true)
    // The runtime withdraws its question when it is interrupted, and the callback may then never return.
    signal?.addEventListener('abort', refused)
    try {
      const result = await canUseTool(toolName, input, context)
      answered(result?.behavior === 'deny')
      return result
    } catch (error) {
      refused()
      throw error
    }
  }
}

module.exports = { watchPermissions }
