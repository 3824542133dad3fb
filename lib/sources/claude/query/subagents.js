'use strict'

// Follows a query's sub-agents, to know which are at work and which of their messages the SDK sends unasked.

const { Recent } = require('../recent.js')

/** @typedef {{ id: string, isBackground: boolean, isNested: boolean }} Subagent */

const MAX_REMEMBERED = 4096

class Subagents {
  /** By the tool call that started each. Some messages come after its end. @type {Map<string, Subagent>} */
  #byCall = new Recent(MAX_REMEMBERED)
  /** Those at work, by their task's id. @type {Map<string, Subagent>} */
  running = new Recent(MAX_REMEMBERED)

  /**
   * @param {any} message a `system` message
   * @returns {boolean} whether a sub-agent has just finished a call, since it has ended or started another
   */
  hear({ subtype, task_id: id, ...message }) {
    // Slow commands are tasks too.
    if (subtype === 'task_started' && message.task_type === 'local_agent') {
      const subagent = {
        id,
        isBackground: message.is_backgrounded === true,
        isNested: message.spawn_depth > 1,
      }
      this.#byCall.set(message.tool_use_id, subagent)
      this.running.set(id, subagent)
      return subagent.isNested
    }
    if (subtype === 'task_updated' && message.patch?.is_backgrounded) {
      const subagent = this.running.get(id)
      if (subagent) subagent.isBackground = true
    }
    return subtype === 'task_notification' && this.running.delete(id)
  }

  /**
   * Without `forwardSubagentText`, the SDK sends everything of a background sub-agent. Of one in the foreground it
   * sends the prompt, tool calls and their results, or nothing if another sub-agent started it.
   * @param {any} message an `assistant` or `user` message of a sub-agent
   */
  isSentUnasked(message) {
    const subagent = this.#byCall.get(message.parent_tool_use_id)
    if (subagent?.isBackground) return true
    if (subagent?.isNested) return false
    return message.type === 'user' || hasBlock(message, 'tool_use')
  }
}

/** @param {any} message @param {string} type */
function hasBlock(message, type) {
  const content = message.message?.content
  return Array.isArray(content) && content.some((block) => block?.type === type)
}

module.exports = { Subagents, hasBlock }
