'use strict'

// A build in a scratch folder, and the emissions to give it.

const assert = require('node:assert/strict')
const { randomUUID } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const Ajv = require('ajv')
const { event, observe, scratch } = require('./observer.js')

const validate = new Ajv({ strict: true }).compile(require('squad-observe/emission.schema.json'))

function assertValid(emission) {
  assert.ok(validate(emission), `${JSON.stringify(emission)}: ${JSON.stringify(validate.errors)}`)
}

/** As `observe`. `heard` fills with the emissions, and `of(type)` flushes and gives the valid ones of a type. */
function observeBuild(t, options = { build: true }) {
  const observed = observe(t, options)
  const heard = []
  observed.observer.on('emission', (emission) => heard.push(emission))
  const send = (type, data) => observed.observer.record('Coder', 's1', event(type, data))
  return {
    ...observed,
    heard,
    send,
    async of(type) {
      await observed.observer.flush()
      heard.forEach(assertValid)
      return heard.filter((emission) => emission.type === type)
    },
    /** A whole tool call. */
    call(toolName, args, completion = {}) {
      const toolCallId = randomUUID()
      send('tool.execution_start', { toolCallId, toolName, arguments: args })
      send('tool.execution_complete', { toolCallId, success: true, ...completion })
    },
    shell(command, output, exitCode = 0) {
      const content = `${output}\n<shellId: 1 completed with exit code ${exitCode}>`
      this.call('bash', { command }, { result: { content } })
    },
  }
}

/** A feature list that doesn't exist until `write` is given whether each feature passes. */
function featureFile() {
  const file = path.join(scratch(), 'feature_list.json')
  const text = (passing) =>
    JSON.stringify(
      passing.map((passes, index) => ({
        category: 'functional',
        description: `Screen ${index + 1}`,
        steps: ['Open it'],
        passes,
      })),
    )
  return { file, text, write: (...passing) => fs.writeFileSync(file, text(passing)) }
}

/** One emission of each category, with `text` in every field that holds free text. */
function everyCategory(text) {
  const extra = { note: text, [text]: 1 }
  return [
    { type: 'build_lifecycle', event: 'build_resumed', metadata: { reason: text, ...extra } },
    {
      type: 'session',
      event: 'session_started',
      sessionNumber: 3,
      isInitializer: false,
      metadata: { filesModified: [text], featuresCompleted: [text] },
    },
    { type: 'phase', phase: 'implementing', sessionNumber: 3, message: text, ...extra },
    {
      type: 'iteration',
      event: 'iteration_started',
      sessionNumber: 3,
      iterationNumber: 8,
      maxIterations: 20,
    },
    {
      type: 'feature',
      event: 'feature_started',
      featureId: 'feature-76',
      featureIndex: 76,
      totalFeatures: 200,
      feature: { category: 'style', description: text, steps: [text] },
      metadata: { stepDescription: text, testOutput: text, screenshotPath: text, errorMessage: text },
    },
    {
      type: 'tool',
      event: 'tool_started',
      toolUseId: 't1',
      tool: 'puppeteer_click',
      input: { display: text, full: extra },
      metadata: { filePath: text, outputPreview: text },
    },
    { type: 'file', event: 'file_modified', path: text, metadata: { linesAdded: 4 } },
    {
      type: 'test',
      event: 'verification_completed',
      testType: 'verification',
      metadata: { passed: 3, failed: 0, skipped: 0, total: 3, command: text, failureDetails: text },
    },
    {
      type: 'progress',
      progress: { completed: 75, total: 200, percentComplete: 37.5 },
      timing: { elapsed: 15_780_000, estimatedRemaining: 8_100_000 },
      currentWork: { sessionNumber: 3, iterationNumber: 8, activity: text, featureDescription: text },
    },
    {
      type: 'error',
      severity: 'error',
      error: { code: 'E1', message: text, details: text },
      recovery: { strategy: 'fix', attempt: 2, maxAttempts: 3, ...extra },
    },
    { type: 'git', event: 'git_commit', metadata: { commitHash: 'abc1234', message: text } },
    { type: 'thinking', category: 'planning', summary: text, detail: text },
  ]
}

const thought = (summary, more) => ({ type: 'thinking', category: 'planning', summary, ...more })

module.exports = { assertValid, everyCategory, featureFile, observeBuild, thought, validate }
