'use strict'

// What a scripted model says, and how it finds the script of a conversation.

/**
 * @typedef {object} Usage
 * @property {number} inputTokens Includes cache reads and writes.
 * @property {number} outputTokens Includes reasoning.
 * @property {number} cacheReadTokens
 * @property {number} cacheWriteTokens
 * @property {number} reasoningTokens
 */

/**
 * The answer to one request.
 * @typedef {object} Step
 * @property {string} [say]
 * @property {{ name: string, args: object }[]} [tools] Called together. Without any, the turn ends.
 * @property {number} [waitMs] Silence before the first byte.
 * @property {number} [streamMs] Time over which the words of `say` are spread.
 * @property {{ status: number, retryAfterSeconds?: number }} [fail] An HTTP error, not billed.
 * @property {boolean} [cut] Drops the connection after `say`, not billed.
 * @property {Partial<Usage> | false} [usage] Overrides the estimated tokens; `false` reports none.
 * @property {number | ((usage: Usage) => number)} [credits] Billed for the call; one is $0.01.
 * @property {{ entitlement: number, remainingPercent: number, resetDate: string }} [quota]
 * @property {boolean} [forever] Also answers every later request.
 */

/**
 * @typedef {object} Request
 * @property {number} index How many steps of the script came before this one.
 * @property {{ role: string, text: string }[]} messages The conversation so far.
 */

/** @typedef {Step | ((request: Request) => Step | Promise<Step>)} StepSource */

/**
 * A script has one position: sessions that are given the same prompt continue it in turn.
 * @typedef {object} Script
 * @property {string} prompt Selects the script: the conversation's first user message contains it.
 *   A sub-agent's first message is the `prompt` of the `task` call that started it.
 * @property {StepSource[] | Exclude<StepSource, Step>} steps A list, or a function for every request.
 * @property {StepSource} [compaction] Answers requests to summarise, which use up no step.
 * @property {Step} [defaults] Fields that every step has unless it sets them.
 */

/** Walks through one script. Past its last step, it ends each turn at once. */
class Player {
  #index = 0
  /** @type {StepSource | undefined} */
  #repeating

  /** @param {Script} script */
  constructor(script) {
    this.script = script
  }

  /**
   * @param {Request['messages']} messages
   * @returns {Promise<Step>}
   */
  async next(messages) {
    const { steps } = this.script
    const index = this.#index++
    const source = this.#repeating ?? (Array.isArray(steps) ? steps[index] : steps)
    const step = await this.#resolve(source ?? { say: 'Done.' }, { index, messages })
    if (step.forever) this.#repeating = source
    return step
  }

  /** @param {Request['messages']} messages */
  compact(messages) {
    const source = this.script.compaction ?? { say: '<overview>The work so far.</overview>' }
    return this.#resolve(source, { index: this.#index, messages })
  }

  /**
   * @param {StepSource} source
   * @param {Request} request
   * @returns {Promise<Step>}
   */
  async #resolve(source, request) {
    const step = typeof source === 'function' ? await source(request) : source
    return { ...this.script.defaults, ...step }
  }
}

/**
 * Names the script of a conversation. The first user message is enough even after a compaction,
 * whose summary opens by quoting the prompts. Where one prompt contains another, the longer wins.
 * @param {Record<string, Script>} scripts
 * @param {Request['messages']} messages
 */
function chooseScript(scripts, messages) {
  const opening = messages.find(({ role }) => role === 'user')?.text ?? ''
  const [match] = Object.entries(scripts)
    .filter(([, { prompt }]) => opening.includes(prompt))
    .toSorted(([, a], [, b]) => b.prompt.length - a.prompt.length)
  if (!match) throw new Error(`no script has a prompt found in ${JSON.stringify(opening)}`)
  return match[0]
}

/**
 * One entry of a step's `tools`.
 * @param {string} name
 * @param {object} [args]
 */
function tool(name, args = {}) {
  return { name, args }
}

/**
 * A call of the Copilot runtime's shell, which on Windows is PowerShell.
 * @param {string} command
 * @param {object} [more] Further arguments, such as a `description`.
 */
function shell(command, more) {
  return tool(process.platform === 'win32' ? 'powershell' : 'bash', {
    command,
    description: 'Run a command',
    ...more,
  })
}

/**
 * A step that follows a command. If that has not succeeded, the session fails with the command's output.
 * @param {Step} step
 * @returns {(request: Request) => Step}
 */
function afterSuccess(step) {
  return ({ messages }) => {
    const output = messages.findLast(({ role }) => role === 'tool')?.text ?? ''
    if (!/exit code 0>\s*$/.test(output)) throw new Error(`a command failed: ${output}`)
    return step
  }
}

module.exports = { Player, afterSuccess, chooseScript, shell, tool }
