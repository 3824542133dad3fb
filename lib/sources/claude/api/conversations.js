'use strict'

// Gives API calls the sessions that the API lacks. A request continues the session whose answer it repeats as its last
// assistant turn, or names as the previous one of its thread. Only digests are kept, and only of recent answers.

const { createHash, randomUUID } = require('node:crypto')
const { Recent } = require('../recent.js')

/**
 * A point in a session from which a request can go on.
 * @typedef {object} Position
 * @property {string} session
 * @property {string[]} recorded the digests of the user turns that have been recorded from here
 * @property {boolean} isTaken whether a request that has not failed went on from here
 */

const MAX_KEYS = 20_000
/** How many conversations that are alike word for word can be kept apart. */
const MAX_ALIKE = 256

class Conversations {
  /** @type {Map<string, Position[]>} */
  #byAnswer = new Recent(MAX_KEYS)
  /** Sessions whose first request failed, so that the host's retry doesn't begin another. @type {Map<string, Position[]>} */
  #unanswered = new Recent(MAX_KEYS)

  /**
   * Finds a request's session, and its user turns that have not been recorded.
   * @param {string} agent
   * @param {{ messages: any[], thread?: { previous_message_id?: string } }} request
   */
  place(agent, { messages: given, thread }) {
    // A last assistant turn that we never saw as an answer is a prefill: the start of the answer to come.
    const hasPrefill = given.at(-1)?.role === 'assistant' && !this.#find(agent, given, given.length - 1)
    const prefill = hasPrefill ? textOf(given.at(-1).content) : ''
    const turns = hasPrefill ? given.slice(0, -1) : given
    const last = turns.findLastIndex(({ role }) => role === 'assistant')
    const userTurns = turns.slice(last + 1).filter(({ role }) => role === 'user')
    const digests = userTurns.map(digestOf)

    let continued = thread && this.#byAnswer.get(digest(agent, 'id', thread.previous_message_id))?.[0]
    if (last >= 0) continued ??= this.#find(agent, turns, last)
    const opening = digest(agent, digestOf(turns[last]), digests[0])
    const position = continued ?? this.#unanswered.get(opening)?.shift() ?? positionIn(randomUUID())
    const newTurns = userTurns.filter((_, index) => digests[index] !== position.recorded[index])
    position.recorded = digests
    position.isTaken = true
    // The host may change its array before the answer comes.
    const context = contextOf(turns, turns.length)

    return {
      session: position.session,
      newTurns,
      answered: (/** @type {unknown} */ id, /** @type {unknown} */ content) => {
        const next = positionIn(position.session)
        const keys = keysOf(agent, context, content)
        if (thread && id) keys.push(digest(agent, 'id', id))
        if (prefill) keys.push(...keysOf(agent, context, prefill + textOf(content)))
        for (const key of keys) add(this.#byAnswer, key, next)
      },
      failed: () => {
        position.isTaken = false
        if (!continued) add(this.#unanswered, opening, position)
      },
    }
  }

  /** @param {string} agent @param {any[]} turns @param {number} index that of an assistant turn */
  #find(agent, turns, index) {
    for (const key of keysOf(agent, contextOf(turns, index), turns[index].content)) {
      const alike = this.#byAnswer.get(key)
      if (alike) return alike.find(({ isTaken }) => !isTaken) ?? alike.at(-1)
    }
    return undefined
  }
}

/** @param {string} session @returns {Position} */
function positionIn(session) {
  return { session, recorded: [], isTaken: false }
}

/** @param {Map<string, Position[]>} map @param {string} key @param {Position} position */
function add(map, key, position) {
  map.set(key, [...(map.get(key) ?? []).slice(1 - MAX_ALIKE), position])
}

/**
 * What an answer is known by, the surest first. Many conversations have the same short answer, so its context
 * counts, but a host that trims its history changes that context.
 * @param {string} agent @param {string} context @param {unknown} content
 */
function keysOf(agent, context, content) {
  const toolUse = blocksOf(content).find((block) => block?.type === 'tool_use')
  const text = textOf(content).trim()
  return toolUse ? [digest(agent, 'tool', toolUse.id)] : [digest(agent, context, text), digest(agent, text)]
}

/** The first turn and the one before `index`. @param {any[]} turns @param {number} index */
function contextOf(turns, index) {
  return digest(digestOf(turns[0]), digestOf(turns[index - 1]))
}

/** It leaves out what hosts move from one request to the next, such as `cache_control`. @param {any} turn */
function digestOf(turn) {
  return digest(
    textOf(turn?.content),
    ...blocksOf(turn?.content).flatMap((block) => block?.tool_use_id ?? []),
  )
}

/** @param {unknown} content @returns {any[]} */
function blocksOf(content) {
  return Array.isArray(content) ? content : []
}

/** @param {unknown} content */
function textOf(content) {
  if (typeof content === 'string') return content
  return blocksOf(content)
    .map((block) => block?.text ?? '')
    .join('')
}

/** @param {unknown[]} parts */
function digest(...parts) {
  return createHash('sha256').update(parts.join('\0')).digest('base64')
}

module.exports = { Conversations }
