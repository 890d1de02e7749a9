# Whether a result still fits new data.
string ALIGNED=aligned
string DRIFTED=drifted
string UNSURE=unsure

string type
string parent_id
string child_id
string state
string message
Change change  # from the result to the pose that the new data shows
