#!/bin/sh
# Brings Temporal's two databases up to the schema of this image's version. Safe to repeat.
set -eu

sql_tool() { temporal-sql-tool --plugin mysql8 --ep mysql -p 3306 -u temporal "$@"; }

migrate() {
  sql_tool --db "$1" setup-schema -v 0.0
  sql_tool --db "$1" update-schema -d "/etc/temporal/schema/mysql/v8/$2/versioned"
}

migrate temporal temporal
migrate temporal_visibility visibility
