#!/bin/sh
# Gives Temporal its own databases and user. MySQL's image runs this once, on an empty volume.
password=$(printf %s "$TEMPORAL_DB_PASSWORD" | sed "s/['\\\\]/&&/g")
MYSQL_PWD=$MYSQL_ROOT_PASSWORD mysql --protocol=socket --user=root <<SQL
create database temporal;
create database temporal_visibility;
create user temporal identified by '$password';
grant all on temporal.* to temporal;
grant all on temporal_visibility.* to temporal;
SQL
