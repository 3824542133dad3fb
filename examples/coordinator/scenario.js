'use strict'

// The project that the coordinator works in, and what the scripted model does there.

const { tool } = require('../offline/index.js')

/** @import { Script, Step } from '../offline/script.js' */
/** @import { Workspace } from '../offline/workspace.js' */

/** @param {string} name @param {string} role @param {string} model @param {string} tools */
const charter = (name, role, model, tools) =>
  `# ${name} — ${role}\n\n- **Model:** ${model}\n- **Tools:** ${tools}\n`

const files = {
  '.squad/agents/dallas/charter.md': charter(
    'Dallas',
    'Lead',
    'claude-sonnet-4.5',
    'task, tracker-get_ticket',
  ),
  '.squad/agents/hockney/charter.md': charter('Hockney', 'Tester', 'claude-haiku-4.5', 'view'),
  '.squad/agents/ripley/charter.md': charter('Ripley', 'Developer', 'gpt-4.1', 'skill, view, edit'),
  '.squad/skills/small-fixes/SKILL.md':
    '---\nname: small-fixes\ndescription: How this team fixes a bug\n---\nChange as little as you can.\n',
  'cart.js': 'exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0)\n',
}

/**
 * @param {Workspace} workspace
 * @param {() => Promise<Step>} crash answers the request during which the coordinator dies
 * @returns {Record<string, Script>}
 */
function scripts(workspace, crash) {
  const cart = workspace.path('cart.js')
  const helper = { name: 'helper', agent_type: 'explore', description: 'Look', prompt: 'Look into CART-7.' }
  return {
    Dallas: {
      prompt: 'Triage CART-7.',
      defaults: { credits: 2 },
      steps: [
        { tools: [tool('tracker-get_ticket', { key: 'CART-7' })] },
        { tools: [tool('task', helper)] },
        { say: 'The total ignores quantities. Ripley should fix it.' },
      ],
    },
    Hockney: {
      prompt: 'Find the flaky test.',
      steps: [{ tools: [tool('view', { path: cart })], credits: 5, forever: true }],
    },
    Ripley: {
      prompt: 'Fix the cart total.',
      defaults: { credits: 3 },
      steps: [
        { tools: [tool('skill', { skill: 'small-fixes' })] },
        { tools: [tool('view', { path: cart })] },
        crash,
        {
          tools: [tool('edit', { path: cart, old_str: 'item.price', new_str: 'item.price * item.quantity' })],
        },
        { say: 'The total now counts quantities.' },
      ],
    },
  }
}

module.exports = { files, scripts }
