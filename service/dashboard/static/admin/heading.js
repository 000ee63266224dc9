import { Heading, html, Links } from "../frame/index.js";

const LINKS = [
  ["#/admin", "Keys"],
  ["#/admin/erasure", "Erasure"],
];

/** @param {{current: string}} props */
export const AdminHeading = ({ current }) => html`
  <${Heading} title="Admin" />
  <${Links} label="Administration" links=${LINKS.map(([href, text]) => [href, text, text === current])} />`;
