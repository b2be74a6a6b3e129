/**
 * What the reader's roles allow, so that nothing else is offered. The hub enforces the same
 * rules, which are in handoff/principal.go.
 */
export class Viewer {
  /** @param {{name: string, roles: string[] | null}} principal */
  constructor({ name, roles }) {
    this.name = name;
    this.roles = roles ?? [];
    const has = (...any) => any.some((role) => this.roles.includes(role));
    this.admin = has("admin");
    this.acts = has("admin", "caller", "agent") || !has("approver", "auditor");
    this.readsAll = has("admin", "auditor");
    this.approves = has("admin", "approver");
    this.oversees = this.readsAll || this.approves;
    this.hasTasks = this.acts || this.readsAll;
  }

  reads(owner) {
    return this.readsAll || owner === this.name;
  }

  manages(owner) {
    return this.acts && (this.admin || owner === this.name);
  }
}
