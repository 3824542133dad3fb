'use strict'

// The events of three recorded runs, in their real proportions, for as long as they are asked for.

const fs = require('node:fs')
const path = require('node:path')
const { brotliDecompressSync } = require('node:zlib')

const RECORDINGS = ['team', 'long-run', 'subagents']

/** @typedef {{ agent: string, session: string, event: any }} Entry */

/** @param {string} name a fixture's path, without `.br` */
function fixtureText(name) {
  return brotliDecompressSync(
    fs.readFileSync(path.join(__dirname, '../../__test__/fixtures', `${name}.br`)),
  ).toString()
}

/** @param {string} name a fixture's path, without its suffix */
function fixtureLines(name) {
  return fixtureText(`${name}.jsonl`).trimEnd().split('\n')
}

/** @returns {Record<string, Record<string, string>>} the files that each recorded run of Claude's left, by their paths */
function claudeHomes() {
  return JSON.parse(fixtureText('claude/homes.json'))
}

/** @returns {Entry[]} */
function loadMix() {
  return RECORDINGS.flatMap((name) => fixtureLines(`recordings/${name}`)).map((line) => {
    const { ts: _, agent, session, ...event } = JSON.parse(line)
    // Parsed again, so that it has the shape in memory that the SDK's events have.
    return { agent, session, event: JSON.parse(JSON.stringify(event)) }
  })
}

/** An id of a UUID's length. @param {number} index */
function freshId(index) {
  return `00000000-0000-4000-8000-${index.toString(16).padStart(12, '0')}`
}

/**
 * Ids made beforehand, so that making them is in nobody's time, and flat, as parsed ones are.
 * @param {number} count
 * @returns {string[]}
 */
function freshIds(count) {
  return JSON.parse(JSON.stringify(Array.from({ length: count }, (_, index) => freshId(index))))
}

/**
 * The mix as the work of `count` agents, each with a session of its own, taking turns.
 * @param {Entry[]} mix @param {number} count
 * @returns {(index: number) => Entry}
 */
function asTeam(mix, count) {
  const own = mix.filter(({ event }) => !event.agentId && !event.type.startsWith('session.s'))
  // Each begins with a turn, since the rest of a call whose usage event was left out would count as a side call.
  const turns = own.flatMap(({ event }, index) => (event.type === 'assistant.turn_start' ? [index] : []))
  const members = Array.from({ length: count }, (_, index) => ({
    agent: `Agent ${index}`,
    session: `s-${index}`,
    first: turns[index % turns.length],
  }))
  return (index) => {
    const { agent, session, first } = members[index % count]
    return { agent, session, event: own[(first + Math.floor(index / count)) % own.length].event }
  }
}

module.exports = { asTeam, claudeHomes, fixtureLines, freshId, freshIds, loadMix }
