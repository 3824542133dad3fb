'use strict'

// A month of a runtime's sessions, each a recorded one with ids and a day of its own.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { claudeHomes } = require('./mix.js')
const { CliSession } = require('./session.js')

const FIRST_DAY = Date.UTC(2026, 10, 1)
const MONTH_MS = 30 * 86_400_000
const UUID_START = /[0-9a-f]{6}(?=[0-9a-f]{2}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12})/g
const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g

/**
 * Gives the ids in a recorded text the mark of one copy.
 * @param {string} text @param {number} copy
 */
function marked(text, copy) {
  const mark = copy.toString(16).padStart(6, '0')
  return text.replace(UUID_START, mark).replace(/\b(msg_|req_|toolu_|chatcmpl-)/g, `$1${mark}`)
}

/**
 * Writes a copy whose times begin at `start`, as a file that was last written then.
 * @param {string} file @param {string} text @param {number} recordedAt @param {number} start
 */
function writeAt(file, text, recordedAt, start) {
  fs.mkdirSync(path.dirname(file), { recursive: true })
  fs.writeFileSync(
    file,
    text.replace(TIME, (time) => new Date(Date.parse(time) - recordedAt + start).toISOString()),
  )
  fs.utimesSync(file, new Date(start), new Date(start))
}

/** @param {string} text */
function firstTime(text) {
  return Date.parse(/"timestamp":"([^"]+)/.exec(text)?.[1] ?? '')
}

/**
 * The Copilot CLI's folder. A third of the sessions have one round of a team's work, and the others two.
 * @param {string} home @param {number} count
 */
function writeCopilotMonth(home, count) {
  const models = [0.1, 0.2, 0.2].map((megabytes) => {
    const file = path.join(home, 'model.jsonl')
    new CliSession(file).growTo(megabytes).shutDown()
    return fs.readFileSync(file, 'utf8')
  })
  let rows = ''
  for (let index = 0; index < count; index++) {
    const text = marked(models[index % models.length], index)
    const { sessionId } = JSON.parse(text.slice(0, text.indexOf('\n'))).data
    const file = path.join(home, 'session-state', sessionId, 'events.jsonl')
    writeAt(file, text, firstTime(text), FIRST_DAY + Math.floor((index / count) * MONTH_MS))
    rows += databaseRows(sessionId, fs.readFileSync(file, 'utf8'))
  }
  const table = `CREATE TABLE assistant_usage_events (session_id, created_at, agent_id, parent_tool_call_id, model,
    initiator, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, reasoning_tokens, total_nano_aiu,
    duration_ms);`
  execFileSync('sqlite3', [path.join(home, 'session-store.db')], { input: `${table} BEGIN; ${rows} COMMIT;` })
}

/** The CLI also keeps each call in its database. @param {string} sessionId @param {string} log */
function databaseRows(sessionId, log) {
  const lines = log.split('\n').filter((line) => line.startsWith('{"type":"session.usage_record"'))
  const row = (/** @type {string} */ line) => {
    const { timestamp, agentId, data } = JSON.parse(line)
    const { usage } = data
    const values = [
      [sessionId, timestamp, agentId, usage.parentToolCallId, usage.model, usage.initiator],
      [usage.inputTokens, usage.outputTokens, usage.cacheReadTokens, usage.cacheWriteTokens],
      [usage.reasoningTokens, usage.copilotUsage.totalNanoAiu, usage.duration],
    ].flatMap((group) => group.map((value) => (typeof value === 'string' ? `'${value}'` : (value ?? 'NULL'))))
    return `INSERT INTO assistant_usage_events VALUES (${values.join()});\n`
  }
  return lines.map(row).join('')
}

/**
 * Claude Code's folder, with sessions of a build, with sub-agents and with a compaction.
 * @param {string} home @param {number} count
 */
function writeClaudeMonth(home, count) {
  const { build, subagents, compaction } = claudeHomes()
  /** Each session's files, by their paths. @type {Array<Array<[string, string]>>} */
  const sessions = [
    ...Object.entries(build).map((file) => [file]),
    Object.entries(subagents),
    Object.entries(compaction),
  ]
  for (let index = 0; index < count; index++) {
    const files = sessions[index % sessions.length]
    const start = FIRST_DAY + Math.floor((index / count) * MONTH_MS)
    for (const [name, text] of files) {
      writeAt(path.join(home, marked(name, index)), marked(text, index), firstTime(files[0][1]), start)
    }
  }
}

module.exports = { writeClaudeMonth, writeCopilotMonth }
