'use strict'

// What the scripted model does in each session of the example build. Its files, tests and commits are real.

const { shell, tool } = require('./offline/index.js')

/** @import { Script, Step } from './offline/script.js' */
/** @import { Workspace } from './offline/workspace.js' */

const FEATURES = [
  {
    category: 'functional',
    description: 'Count the items in a cart',
    name: 'count',
    body: 'items.length',
    check: 'count([3, 4]), 2',
  },
  {
    category: 'functional',
    description: 'Total the prices',
    name: 'total',
    body: 'items.reduce((a, b) => a + b, 0)',
    check: 'total([3, 4]), 7',
  },
  {
    category: 'functional',
    description: 'Find the dearest item',
    name: 'dearest',
    body: 'Math.min(...items)',
    check: 'dearest([3, 4]), 4',
  },
  {
    category: 'style',
    description: 'Show prices in dollars',
    name: 'prices',
    body: "items.map((n) => '$' + n).join(' ')",
    check: "prices([3, 4]), '$3 $4'",
  },
]

const files = { 'app_spec.txt': 'A shopping cart that counts, totals and shows its items.\n' }

/** Each session starts with a fresh context and one of these. */
const prompts = [
  'Read the specification and set the project up.',
  'Build the next two features.',
  'Finish the build.',
]

/** @param {(typeof FEATURES)[number]} feature @param {boolean} passes */
const entry = ({ category, description, name }, passes) =>
  JSON.stringify({ category, description, steps: [`Run ${name}.test.js`], passes })

/** @param {string} message */
const commit = (message) =>
  shell(`git add -A; git -c user.name=Agent -c user.email=agent@example.com commit -m '${message}'`)

/**
 * @param {Workspace} workspace
 * @param {number} waitMs How long the model takes over each answer.
 * @returns {Record<string, Script>}
 */
function scripts(workspace, waitMs) {
  /** @type {(name: string, text: string) => ReturnType<typeof tool>} */
  const create = (name, text) => tool('create', { path: workspace.path(name), file_text: text })
  /** @type {(name: string, from: string, to: string) => ReturnType<typeof tool>} */
  const edit = (name, from, to) => tool('edit', { path: workspace.path(name), old_str: from, new_str: to })
  const orient = {
    say: 'Reading the feature list.',
    tools: [tool('view', { path: workspace.path('feature_list.json') })],
  }
  const runTests = { tools: [shell('node --test')] }

  /** @type {(feature: (typeof FEATURES)[number], fix?: Step[]) => Step[]} */
  const build = (feature, fix = []) => [
    {
      say: `Next: ${feature.description.toLowerCase()}.`,
      tools: [
        create(`${feature.name}.js`, `module.exports = (items) => ${feature.body}\n`),
        create(
          `${feature.name}.test.js`,
          `const ${feature.name} = require('./${feature.name}.js')\n` +
            `require('node:test')('${feature.description}', () => require('node:assert').equal(${feature.check}))\n`,
        ),
      ],
    },
    runTests,
    ...fix,
    { tools: [edit('feature_list.json', entry(feature, false), entry(feature, true))] },
    { tools: [commit(feature.description)] },
  ]

  const list = `[\n${FEATURES.map((feature) => entry(feature, false)).join(',\n')}\n]\n`
  const fix = {
    say: 'The test fails because I took the minimum.',
    tools: [edit('dearest.js', 'Math.min', 'Math.max')],
  }
  const sessions = [
    [
      { tools: [tool('view', { path: workspace.path('app_spec.txt') })] },
      { say: 'Four features will cover it.', tools: [create('feature_list.json', list)] },
      { tools: [shell('git init')] },
      { tools: [commit('Set the project up')] },
    ],
    [orient, ...build(FEATURES[0]), ...build(FEATURES[1])],
    [orient, runTests, ...build(FEATURES[2], [fix, runTests]), ...build(FEATURES[3])],
  ]
  return Object.fromEntries(
    sessions.map((steps, index) => [
      `session ${index + 1}`,
      { prompt: prompts[index], steps, defaults: { waitMs } },
    ]),
  )
}

module.exports = { files, prompts, scripts }
